//! `stallbench plan`

use serde_json::json;
use stallbench_common::facts::HostFacts;
use stallbench_common::listing::Listing;
use stallbench_common::plan::{ClusterShape, Footprint, Kind, Workload};
use stallbench_common::text::{abridge, counted, grouped, printable};
use stallbench_common::units::{Bytes, Span};
use stallbench_results::report::plain::columns;
use stallbench_results::result::to_json;

use super::launch::{DEFAULT_AGENTS, HostArgs, node_count};
use crate::exit::Exit;
use crate::output::emit;
use crate::plan_source::PlanArgs;
use crate::watchdog::{LOOKUP_LIMIT, Watchdog};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    /// The number of nodes that will run the plan [default: 4]
    #[arg(long, value_name = "N", value_parser = node_count, conflicts_with = "HostArgs")]
    nodes: Option<usize>,
    #[command(flatten)]
    hosts: HostArgs,
    /// The RAM of each node, for a plan whose "auto" sizes depend on it
    #[arg(long, value_name = "SIZE")]
    node_memory: Option<Bytes>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let hosts: Option<Vec<_>> =
        args.hosts.read()?.map(|hosts| hosts.into_iter().map(|host| host.name).collect());
    let nodes = hosts.as_ref().map(Vec::len).or(args.nodes).unwrap_or(DEFAULT_AGENTS);
    let cluster =
        ClusterShape::Expected { nodes, node_memory: args.node_memory.map(|size| size.0) };
    let (plan, mut footprints) = args.plan.load()?.resolve(cluster)?;
    if let Some(names) = &hosts {
        // Resolve again to check the node names. The sizes that depend on RAM are fixed by now.
        let hosts = vec![HostFacts { memory: u64::MAX, ..HostFacts::default() }; nodes];
        plan.resolve(ClusterShape::Joined { names, hosts: &hosts })?;
    }
    plan.workloads
        .iter()
        .zip(&mut footprints)
        .try_for_each(|(workload, footprint)| measure_dataset(workload, footprint))?;
    let workloads = plan.workloads.iter().zip(&footprints);

    if args.json {
        let describe = |(workload, footprint): (&Workload, &Footprint)| {
            let Footprint { ranks, bytes, files, steps, space, inodes, .. } = footprint;
            let mut described = json!({
                "name": workload.common.name, "kind": workload.kind.name(), "nodes": footprint.nodes.len(), "ranks": ranks,
                "bytes": bytes, "files": files, "steps": steps, "space": space, "inodes": inodes,
            });
            if let Some((name, keys)) = workload.imitated() {
                described["imitate"] = name.into();
                described["imitated_keys"] = keys.into_iter().collect();
            }
            described
        };
        let workloads: Vec<_> = workloads.map(describe).collect();
        let mut whole = json!({"name": plan.name, "nodes": nodes, "workloads": workloads});
        if !plan.accept.is_empty() {
            whole["accept"] = plan.accept.clone().into();
        }
        if !plan.scaled_limits.is_empty() {
            whole["limits"] = json!(plan.limits);
            whole["scaled_limits"] = json!(plan.scaled_limits);
        }
        if let Some(hosts) = hosts {
            whole["hosts"] = hosts.into();
        }
        emit(&to_json(&whole))?;
        return Ok(Exit::Success);
    }
    let row = |(workload, footprint): (&Workload, &Footprint)| {
        [
            workload.common.name.clone(),
            workload.kind.name().as_str().into(),
            grouped(footprint.ranks),
            Bytes(footprint.bytes).to_string(),
            grouped(footprint.files),
            footprint.steps.map_or("-".into(), grouped),
            workload.looping_time().map_or("-".into(), |time| Span(time).to_string()),
            space(&[footprint]),
        ]
    };
    let head =
        ["workload", "kind", "ranks", "bytes", "files", "steps", "loops for", "space needed"]
            .map(String::from);
    let named = hosts.map_or(String::new(), |hosts| format!(": {}", abridge(&hosts, 8)));
    let mut lines =
        vec![format!("{} on {}{named}", plan.name, counted(nodes as u64, "node")), String::new()];
    lines.extend(columns(&std::iter::once(head).chain(workloads.map(row)).collect::<Vec<_>>()));
    lines.extend([
        String::new(),
        "Bytes and files are those of one checkpoint or of the dataset, steps those of one epoch."
            .into(),
    ]);
    for workload in &plan.workloads {
        if let Some((name, keys)) = workload.imitated() {
            let keys = Vec::from_iter(keys.iter().map(|(key, value)| format!("{key} = {value}")));
            lines.push(format!("{} imitates {name}: {}", workload.common.name, keys.join(", ")));
        }
    }
    for group in plan.groups().iter().filter(|group| group.len() > 1) {
        let names: Vec<_> = group.iter().map(|index| &plan.workloads[*index].common.name).collect();
        let together = space(&Vec::from_iter(group.iter().map(|index| &footprints[*index])));
        lines.push(format!(
            "at the same time: {}; together they need {together}",
            abridge(&names, 16)
        ));
    }
    for (name, target) in &plan.targets {
        let paths = Vec::from_iter(target.paths.iter().map(|path| path.display().to_string()));
        lines.extend(
            (!paths.is_empty())
                .then(|| format!("{name} deals its ranks over {}", abridge(&paths, 8))),
        );
        lines.extend(
            target.require.as_ref().map(|mount| format!("{name} requires: {}", mount.words())),
        );
        lines.extend(target.fill.map(|share| format!("{name} is filled to {share} first")));
    }
    for event in &plan.events {
        lines.push(format!("event at {}: {}", event.at, event.name));
        let commands = [("runs", &event.command), ("undone by", &event.undo)];
        lines.extend(
            commands
                .iter()
                .filter_map(|(verb, text)| Some(format!("  {verb}: {}", text.as_ref()?))),
        );
    }
    for (limit, text) in plan.parsed_limits()?.iter().zip(plan.limits.values()) {
        let doubt = if limit.is_reversed() { "; REVERSED? worse storage meets it" } else { "" };
        let scale = plan.scaled_limits.get(&limit.key).map(|scale| format!(" ({scale})"));
        lines.push(format!("limit: {} {text}{}{doubt}", limit.key, scale.unwrap_or_default()));
    }
    lines
        .extend((!plan.accept.is_empty()).then(|| format!("accepted: {}", plan.accept.join(", "))));
    emit(&lines.iter().map(|line| printable(line) + "\n").collect::<String>())?;
    Ok(Exit::Success)
}

fn space(footprints: &[&Footprint]) -> String {
    let bytes = footprints.iter().map(|footprint| footprint.space).fold(0, u64::saturating_add);
    let is_a_cap =
        footprints.iter().any(|footprint| footprint.space_is_a_cap && footprint.space > 0);
    format!("{}{}", if is_a_cap { "up to " } else { "" }, Bytes(bytes))
}

/// Fills in the size of a user's dataset, if this machine can see it.
fn measure_dataset(workload: &Workload, footprint: &mut Footprint) -> anyhow::Result<()> {
    let (Kind::Epoch(epoch), Some(path)) = (&workload.kind, workload.dataset()) else {
        return Ok(());
    };
    let watchdog = Watchdog::start(format!("the dataset {path:?}"), LOOKUP_LIMIT);
    let mut on_progress = || {
        watchdog.note_progress();
        Ok(())
    };
    if !path.exists() {
        tracing::warn!(
            "{path:?} doesn't exist on this machine, so its size is unknown; the agents must see \
             it"
        );
        return Ok(());
    }
    let listing = Listing::scan(path, &|_| true, &mut on_progress)?;
    let samples = listing.files() * epoch.samples_per_file;
    if let Some(shortage) = epoch.shortage(samples, footprint.ranks) {
        anyhow::bail!(
            "workload `{}`: the dataset has too few regular files: {shortage}",
            workload.common.name
        );
    }
    (footprint.files, footprint.bytes) = (listing.files(), listing.bytes(path, &mut on_progress)?);
    footprint.steps = Some(epoch.steps(samples, footprint.ranks));
    Ok(())
}
