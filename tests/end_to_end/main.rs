//! Tests through the real binary, as an ordinary user. Those that need root are in `tests/lab`.

mod acceptance;
mod checkpoint;
mod compare;
mod epoch;
mod faults;
mod launch;
mod metadata;
mod packaging;
mod plans;
mod reports;
mod stream;
mod support;
