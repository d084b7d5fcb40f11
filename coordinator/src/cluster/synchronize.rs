//! Lets the agents probe the clock in turns, once all have joined.
//!
//! While they join, their probes queue at the coordinator behind each other's handshakes. An agent
//! takes half of that wait for an offset of its clock, and would start early by as much.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use stallbench_common::clock::PROBES_IN_A_ROW;
use stallbench_proto::ToAgent;

use super::{AgentHandle, Cluster};

/// In a larger cluster several agents share a turn, so that the time for all stays bounded.
const MAX_TURNS: usize = 256;
/// A slow or lost agent holds up the others for no longer. Its clock error then shows in the result.
const TURN_TIMEOUT: Duration = Duration::from_millis(250);

impl Cluster {
    pub async fn synchronize_clocks(&self) {
        let at_once = self.agents.len().div_ceil(MAX_TURNS);
        stream::iter(&self.agents).for_each_concurrent(at_once, |agent| take_turn(agent)).await;
    }
}

async fn take_turn(agent: &AgentHandle) {
    let enough = agent.probes.load(SeqCst) + u64::from(PROBES_IN_A_ROW);
    agent.send(ToAgent::Synchronize);
    let probing = async {
        while agent.probes.load(SeqCst) < enough && !agent.is_gone() {
            agent.probed.notified().await;
        }
    };
    let _ = tokio::time::timeout(TURN_TIMEOUT, probing).await;
}
