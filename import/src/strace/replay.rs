//! Follows a trace line by line: whose call it is, when it began, and whether it is over.

use std::io::BufRead;

use stallbench_common::text::grouped;

use super::calls::{Observer, Sights};
use super::ledger::Ledger;
use super::lines::Lines;
use super::open_file::{Moment, Period};
use super::syntax::{Body, Call, Line, Stamp, call_name, number};
use super::tasks::{Tasks, spawns};
use crate::ImportError;

const DAY: f64 = 86_400.0;

/// What a trace shows of itself.
#[derive(Default)]
pub struct Quality {
    pub calls: u64,
    pub unreadable: u64,
    pub first_unreadable: Option<u64>,
    pub has_pids: bool,
    pub has_children: bool,
    pub has_times: bool,
    pub has_fractions: bool,
}

pub struct Observed {
    pub ledger: Ledger,
    pub sights: Sights,
    pub quality: Quality,
    pub end: Moment,
}

struct Replay {
    tasks: Tasks,
    observer: Observer,
    quality: Quality,
    now: Moment,
    last_stamp: Option<f64>,
}

pub fn observe(input: impl BufRead, under: Vec<String>) -> Result<Observed, ImportError> {
    let mut replay = Replay {
        tasks: Tasks::default(),
        observer: Observer::new(under),
        quality: Quality::default(),
        now: Moment::default(),
        last_stamp: None,
    };
    let mut lines = Lines::new(input);
    while let Some(text) = lines.next().map_err(|e| ImportError(format!("can't be read: {e}")))? {
        replay.now.line += 1;
        if Line::parse(&text).and_then(|line| replay.follow(line)).is_none() {
            replay.quality.unreadable += 1;
            replay.quality.first_unreadable.get_or_insert(replay.now.line);
        }
        replay.observer.book_visits();
        if !replay.tasks.fit(text.len()) {
            return Err(ImportError(format!(
                "by line {}, more files are open at once than can be followed (over 100,000, or \
                 fewer with very long paths); check that `close` is traced, or trace fewer \
                 processes",
                grouped(replay.now.line)
            )));
        }
    }
    let Replay { tasks, mut observer, quality, now, .. } = replay;
    drop(tasks);
    observer.book_visits();
    Ok(Observed { ledger: observer.ledger, sights: observer.sights, quality, end: now })
}

impl Replay {
    fn advance(&mut self, stamp: Stamp) {
        let (Stamp::Date(seconds) | Stamp::TimeOfDay(seconds) | Stamp::SinceLast(seconds)) = stamp;
        let step = seconds - self.last_stamp.replace(seconds).unwrap_or(seconds);
        self.now.seconds += match stamp {
            Stamp::SinceLast(_) => seconds,
            Stamp::TimeOfDay(_) if step < -DAY / 2.0 => step + DAY,
            // The clock was set back.
            _ if step < -1.0 => 0.0,
            _ => step,
        };
        self.quality.has_times = true;
        self.quality.has_fractions |= seconds.fract() != 0.0;
    }

    /// None if the line makes no sense.
    fn follow(&mut self, line: Line) -> Option<()> {
        if let Some(stamp) = line.stamp {
            self.advance(stamp);
        }
        self.now.read = self.observer.sights.read;
        let id = self.tasks.identify(line.pid, matches!(line.body, Body::Resumed { .. }));
        match line.body {
            Body::Whole(text) => self.call(id, text, self.now)?,
            // Another thread may be given the number before this call is shown to end.
            Body::Unfinished(start) if call_name(start) == Some("close") => {
                self.call(id, &format!("{start}) = 0"), self.now)?;
            }
            Body::Unfinished(start) => self.tasks.suspend(id, start, self.now),
            Body::Resumed { name, rest } => {
                if let Some((start, began)) = self.tasks.resume(id, name) {
                    self.call(id, &(start + rest), began)?;
                }
            }
            Body::Exited => self.tasks.exit(id),
            Body::Superseded(thread) => {
                self.tasks.exit(thread);
                self.tasks.enter(id, self.now.line).exec();
            }
            Body::Remark => {}
        }
        self.quality.has_pids |= line.pid.is_some();
        Some(())
    }

    fn call(&mut self, id: u32, text: &str, began: Moment) -> Option<()> {
        let call = Call::parse(text)?;
        self.quality.calls += 1;
        let task = self.tasks.enter(id, self.now.line);
        match (call.name, number(call.returned)) {
            ("exit" | "exit_group", _) => self.tasks.exit(id),
            (name, Some(child @ 1..)) if spawns(name) => {
                self.quality.has_children = true;
                self.tasks.spawned(id, child, text, began);
            }
            _ => {
                let seconds = call.seconds.map_or(self.now.seconds, |took| began.seconds + took);
                let period = Period { began, ended: Moment { seconds, ..self.now } };
                self.observer.call(task, &call, period)?;
            }
        }
        Some(())
    }
}
