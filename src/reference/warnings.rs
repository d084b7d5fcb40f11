//! The page of warnings and findings, from the glossary of their codes.

use stallbench_results::result::glossary::TOPICS;

use super::markdown::{Markdown, code};

pub fn write(page: &mut Markdown) {
    page.heading(1, "Warnings and findings");
    page.paragraph(
        "A finding is something that stallbench noticed about a run, and that bears on how far you \
         can trust its figures. Most findings are printed as warnings, with the run's own numbers. \
         The others show only where they matter: beside an unproven limit, or in a sweep or a \
         sizing. Each has a `code` that never changes, so scripts can match it in `result.json`.",
    );
    page.paragraph(
        "A warning alone doesn't change the exit code, but its cause may leave a limit \
         [unproven](../acceptance.md#what-never-passes). If the cause can only have made a figure \
         look better, a limit that the figure misses is still missed. You can [accept a \
         finding](../acceptance.md#accepting-a-finding) by its code, which lifts its effect. In a \
         workload with `cache = \"keep\"`, the findings under [Caches](#caches) and \
         [Witnesses](#witnesses) leave no limit unproven.",
    );
    let contents = TOPICS.iter().map(|topic| {
        let links = topic.entries.iter().map(|entry| format!("[`{0}`](#{0})", entry.code));
        [topic.title.into(), Vec::from_iter(links).join(", ")]
    });
    page.table(["Topic", "Codes"], contents);

    for topic in TOPICS {
        page.heading(2, topic.title);
        page.paragraph(topic.summary);
        for entry in topic.entries {
            page.heading(3, &code(entry.code));
            page.paragraph(entry.meaning);
            page.list(&[
                format!("**Effect on limits:** {}", entry.effect),
                format!("**Remedy:** {}", entry.remedy),
            ]);
        }
    }
}
