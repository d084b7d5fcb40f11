//! Parses `ior -f` scripts. Directives accumulate, and each `RUN` starts a test with those so far.

use crate::command_line::Options;
use crate::{ImportError, PlanBuilder};

const MAX_TESTS: usize = 1000;
const MAX_BYTES: usize = 64 << 10;

/// Returns the options of each test. The first test starts from the command line's `options`.
pub fn tests(
    file: &str,
    text: &str,
    mut options: Options,
    builder: &mut PlanBuilder,
) -> Result<Vec<Options>, ImportError> {
    if text.len() > MAX_BYTES {
        return Err(ImportError::at(file, "is larger than the limit of 64 KiB"));
    }
    let text = text.replace("\r\n", "\n");
    let uncommented = text.split(['\n', '\r']).map(|l| l.split('#').next().unwrap_or("").trim());
    let mut lines = (1..).zip(uncommented).filter(|(_, line)| !line.is_empty());
    lines.find(|(_, line)| line.eq_ignore_ascii_case("ior start")).ok_or_else(|| {
        ImportError::at(file, "has no line `IOR START`, so it is not an ior script")
    })?;
    let (mut tests, mut is_pending) = (Vec::new(), true);
    for (number, line) in lines.take_while(|(_, line)| !line.eq_ignore_ascii_case("ior stop")) {
        is_pending = !line.eq_ignore_ascii_case("run");
        if tests.len() == MAX_TESTS {
            let cause = "is past the limit of 1,000 tests";
            return Err(ImportError::at(&format!("{file}, line {number}"), cause));
        } else if is_pending {
            options.apply_directives(line, &format!("{file}, line {number}: "), builder)?;
        } else {
            tests.push(options.clone());
        }
    }
    // ior also runs what follows the last `RUN`.
    tests.extend(is_pending.then_some(options));
    Ok(tests)
}
