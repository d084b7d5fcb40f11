//! The protocol between the coordinator and its agents.
//!
//! The `.proto` files document each message. Both sides work with [`ToCoordinator`] and
//! [`ToAgent`], which hold checked values, and convert to and from [`wire`] at the socket.

mod codec;
mod convert;
mod messages;
#[cfg(test)]
mod tests;

pub use convert::Malformed;
pub use messages::*;

/// The code that is generated from the `.proto` files.
#[expect(clippy::large_enum_variant)]
pub mod wire {
    tonic::include_proto!("stallbench");
}

/// Raised with every change to the messages, or to the plan document inside them.
pub const PROTOCOL_VERSION: u32 = 2;

/// In place of gRPC's usual 4 MiB, which the histograms of a node's operations can pass.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
