//! Tests through the real binary, as an ordinary user. Those that need root are in `tests/lab`.

mod checkpoint;
mod support;
