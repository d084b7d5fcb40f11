//! Passes a workload's files on to the later ones that name it in `files_of`.

use super::driver::Driver;
use crate::run::handover::Handover;

impl Driver<'_> {
    /// Call it once its files are complete.
    pub(super) fn hand_over(&self, extents: Vec<Vec<u64>>) {
        let (writer, folder) = (self.planned.clone(), self.folder.clone());
        // Reading back takes the first turn.
        let turn = self.verifies().into();
        let files = Handover { writer, folder, extents, turn, is_searched: false };
        self.places.handovers.lock().insert(self.planned.common.name.clone(), files);
    }

    /// Returns the files of `writer` as they were before `note_use` recorded this workload's use.
    pub(super) fn take_over(&self, writer: &str, note_use: impl FnOnce(&mut Handover)) -> Handover {
        let mut all = self.places.handovers.lock();
        let files = all.get_mut(writer).expect("a writer ends before its readers start");
        let before = files.clone();
        note_use(files);
        before
    }
}
