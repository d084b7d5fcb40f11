//! Tests through the real binary, as an ordinary user. Those that need root are in `tests/lab`.

mod acceptance;
mod checkpoint;
mod compare;
mod contention;
mod drills;
mod epoch;
mod faults;
mod import_fio;
mod import_others;
mod launch;
mod manual;
mod metadata;
mod numbers;
mod objects;
mod packaging;
mod plans;
mod profile;
mod reports;
mod sizing;
mod snapshots;
mod stored;
mod stream;
mod support;
mod sweeps;
mod tiers;
mod verdicts;
