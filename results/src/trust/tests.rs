use stallbench_common::facts::{CacheProbe, LayoutPart, Stripes, TargetFacts, WitnessTrial};
use stallbench_common::metric::Unit;
use stallbench_common::plan::{Auto, Fadvise, Kind, KindName, Layout, Load, Pattern, Stream};
use stallbench_common::units::{ByteRate, Bytes};

use super::*;
use crate::analysis::compare::compare;
use crate::analysis::compare::gate::{Outcome, gate};
use crate::analysis::limits;
use crate::fixture;
use crate::result::{CacheState, Metric, RunResult, Verdict, Warning, code, glossary};

/// A stream that read 100 B/s on two nodes, with these facts about its target.
fn reads_on(facts: TargetFacts) -> RunResult {
    let mut result =
        fixture::result(&[("io", "read_throughput", &[100.0]), ("io", "read_max", &[1.0])]);
    result.nodes.iter_mut().for_each(|node| _ = node.targets.insert("main".into(), facts.clone()));
    result
}

fn mount(filesystem: &str, witness_trial: WitnessTrial) -> TargetFacts {
    TargetFacts { filesystem: filesystem.into(), witness_trial, ..Default::default() }
}

/// Gives the cluster, and each node, this share of its reads as witnessed.
fn witness(result: &mut RunResult, cluster: f64, nodes: [f64; 2]) {
    let (workload, name) = (&mut result.workloads[0], "proven_read_fraction");
    workload.witness = Some("network".into());
    workload
        .metrics
        .insert(name.into(), Metric { value: cluster, unit: Unit::Ratio, spread: None });
    workload.repeats[0].metrics.insert(name.into(), cluster);
    workload
        .nodes
        .iter_mut()
        .zip(nodes)
        .for_each(|(n, share)| _ = n.metrics.insert(name.into(), share));
}

fn verdict(result: &RunResult, name: &str, limit: &str) -> Verdict {
    let mut result = result.clone();
    result.plan.limits.insert(format!("io.{name}"), limit.into());
    limits::judge(&mut result).unwrap();
    result.limits[0].verdict
}

fn warning_codes(result: &RunResult) -> Vec<String> {
    warnings(result).into_iter().map(|warning| warning.code).collect()
}

/// A witnessed stream of direct 4 KiB transfers, whose last fsync was short.
fn direct_on(filesystem: &str, change: impl Fn(&mut Stream)) -> RunResult {
    let figures = [
        ("read_throughput", 100.0),
        ("write_throughput", 100.0),
        ("read_bytes", 4096e3),
        ("write_bytes", 4096e3),
        ("read_ops", 1e3),
        ("write_ops", 1e3),
        ("read_rate", 1.0),
        ("write_rate", 1.0),
        ("read_max", 1.0),
        ("write_max", 1.0),
        ("write_p99", 1.0),
        ("fsync_max", 1.0),
        ("proven_read_fraction", 1.0),
        ("proven_write_fraction", 1.0),
    ]
    .map(|(name, value)| (name, [value; 3]));
    let mut result =
        fixture::result(&figures.each_ref().map(|(name, all)| ("io", *name, &all[..])));
    let facts = TargetFacts { direct_effective: true, ..mount(filesystem, WitnessTrial::Followed) };
    result.nodes.iter_mut().for_each(|node| _ = node.targets.insert("main".into(), facts.clone()));
    result.workloads[0].witness = Some("network".into());
    result.plan.workloads[0].common.direct = true;
    let Kind::Stream(spec) = &mut result.plan.workloads[0].kind else { panic!() };
    change(spec);
    result
}

#[test]
fn a_short_fsync_proves_no_direct_write_where_the_client_may_buffer_it() {
    use Verdict::*;
    for (filesystem, expected) in [
        ("moosefs", [Unproven, Unproven]),
        ("virtiofs", [Unproven, Unproven]),
        ("unheard-of", [Met, Unproven]),
        ("nfs4", [Met, Met]),
    ] {
        let results = [None, Some(ByteRate(100))]
            .map(|pace| direct_on(filesystem, |spec| spec.throughput_limit = pace));
        assert_eq!(
            results.each_ref().map(|r| verdict(r, "write_max", "< 2s")),
            expected,
            "{filesystem}"
        );
        for result in &results {
            assert_eq!(verdict(result, "write_max", "< 0.5s"), Missed);
            assert_eq!(verdict(result, "write_throughput", "> 1B/s"), Met);
            assert!(!warning_codes(result).contains(&"absorbed_writes".into()));
        }
    }
    let synced = direct_on("moosefs", |spec| spec.fsync_every = Some(1));
    assert_eq!(verdict(&synced, "fsync_max", "< 2s"), Met);
    let hides_gaps = |result: &RunResult| {
        let findings = Findings::of(result, &result.workloads[0]);
        findings.against_limit("gap_max").is_some()
    };
    assert_eq!([&direct_on("moosefs", |_| ()), &synced].map(hides_gaps), [true, false]);
}

#[test]
fn a_daemon_reads_ahead_and_merges_sequential_direct_transfers() {
    let limits = [("read_max", "< 2s"), ("read_rate", "> 0"), ("write_rate", "> 0")];
    for (filesystem, pattern, expected) in [
        ("moosefs", Pattern::Sequential, Verdict::Unproven),
        ("moosefs", Pattern::Random, Verdict::Met),
        ("nfs4", Pattern::Sequential, Verdict::Met),
    ] {
        let result = direct_on(filesystem, |spec| spec.pattern = pattern);
        assert_eq!(limits.map(|(name, limit)| verdict(&result, name, limit)), [expected; 3]);
        assert_eq!(verdict(&result, "read_throughput", "> 1B/s"), Verdict::Met);
    }
}

/// Witnessed reads of 1 MiB, on a mount that states this `read_ahead_kb`.
fn large_buffered_reads(stated: Option<&str>) -> RunResult {
    let mut result = direct_on("ext4", |_| ());
    result.plan.workloads[0].common.direct = false;
    result.workloads[0].metrics.get_mut("read_bytes").unwrap().value = 1e3 * (1 << 20) as f64;
    for facts in result.nodes.iter_mut().flat_map(|node| node.targets.values_mut()) {
        facts.settings.extend(stated.map(|kib| ("read_ahead_kb".into(), kib.into())));
    }
    result
}

#[test]
fn large_buffered_reads_prove_a_latency_only_if_the_read_ahead_is_known_to_be_smaller() {
    for (stated, expected) in
        [(Some("128"), Verdict::Met), (Some("8192"), Verdict::Unproven), (None, Verdict::Unproven)]
    {
        let result = large_buffered_reads(stated);
        assert_eq!(verdict(&result, "read_max", "< 2s"), expected, "{stated:?}");
    }
}

#[test]
fn sequential_advice_doubles_the_read_ahead_that_hides_a_latency() {
    for (fadvise, expected) in
        [(Fadvise::None, Verdict::Met), (Fadvise::Sequential, Verdict::Unproven)]
    {
        let mut result = large_buffered_reads(Some("1024"));
        result.plan.workloads[0].kind = Kind::Load(Load { fadvise, ..Load::default() });
        result.workloads[0].kind = KindName::Load;
        assert_eq!(verdict(&result, "read_max", "< 2s"), expected);
    }
}

#[test]
fn a_latency_that_neither_side_can_prove_is_no_headline() {
    let has_p99 = |a: &RunResult, b: &RunResult| {
        compare(a, b).headlines().any(|row| row.metric == "write_p99")
    };
    let (mut fuse, mut nfs) = (direct_on("moosefs", |_| ()), direct_on("nfs4", |_| ()));
    assert_eq!(gate(&compare(&fuse, &fuse), 0.1).outcome, Outcome::Passed);
    assert_eq!(
        [has_p99(&fuse, &fuse), has_p99(&fuse, &nfs), has_p99(&nfs, &nfs)],
        [false, true, true]
    );
    nfs.plan.workloads[0].common.direct = false;
    fuse.plan.accept.push("absorbed_writes".into());
    assert_eq!([has_p99(&nfs, &nfs), has_p99(&fuse, &fuse)], [false, true]);
}

#[test]
fn the_verdict_names_reads_that_passed_with_no_server_cache_stated() {
    let line = |result: &RunResult, name: &str| {
        let mut result = result.clone();
        result.plan.limits.insert(format!("io.{name}"), "> 1B/s".into());
        limits::judge(&mut result).unwrap();
        crate::report::text::verdict(&result)
    };
    let (mut result, passed) = (direct_on("nfs4", |_| ()), "PASSED: 1 of 1 limit met");
    assert_eq!(
        line(&result, "read_throughput"),
        format!("{passed}; NO server_cache STATED for the reads of io")
    );
    assert_eq!(line(&result, "write_throughput"), passed);
    result.plan.targets.entry("main".into()).or_default().server_cache = Some(Bytes(10));
    assert_eq!(line(&result, "read_throughput"), passed);
}

#[test]
fn a_finding_comes_from_an_observation_and_never_from_a_warning() {
    let mut result = fixture::result(&[("io", "write_throughput", &[100.0])]);
    result.warnings.push(Warning::new("overwritten_writes", Some("io"), String::new()));
    assert_eq!(verdict(&result, "write_throughput", ">= 80B/s"), Verdict::Met);
    result.warnings.clear();
    result.workloads[0].observations.overwritten_fraction = Some(0.3);
    assert_eq!(verdict(&result, "write_throughput", ">= 80B/s"), Verdict::Unproven);
}

#[test]
fn a_workload_that_never_met_its_neighbours_meets_only_limits_on_its_quiet_time() {
    let judged = |contended: f64, name, limit| {
        let mut result = fixture::result(&[
            ("io", "read_throughput", &[100.0]),
            ("io", "quiet_read_throughput", &[100.0]),
            ("io", "contended_fraction", &[contended]),
            ("other", "read_throughput", &[100.0]),
        ]);
        result.plan.workloads[1].common.alongside = Some("io".into());
        verdict(&result, name, limit)
    };
    assert_eq!(judged(0.5, "read_throughput", ">= 80B/s"), Verdict::Met);
    assert_eq!(judged(0.0, "read_throughput", ">= 80B/s"), Verdict::Unproven);
    assert_eq!(judged(0.0, "read_throughput", ">= 120B/s"), Verdict::Missed);
    assert_eq!(judged(0.0, "quiet_read_throughput", ">= 80B/s"), Verdict::Met);
}

#[test]
fn an_agents_pause_excuses_a_miss_and_spoils_a_pass_if_it_spared_the_storage_enough() {
    use Verdict::*;
    for (pause, expected) in
        [(None, [Met, Missed]), (Some(1.0), [Met, Unproven]), (Some(3.0), [Unproven; 2])]
    {
        let mut result = fixture::result(&[("io", "read_max", &[1.0])]);
        let workload = &mut result.workloads[0];
        workload.repeats[0].series.ops = vec![1; 100];
        workload.observations.agent_pauses.extend(pause.map(|seconds| ("n1".into(), seconds)));
        assert_eq!(["< 2s", "< 0.5s"].map(|limit| verdict(&result, "read_max", limit)), expected);
    }
}

#[test]
fn a_shortfall_costs_a_throughput_its_share_and_other_figures_their_proof() {
    use Verdict::*;
    let mut result = reads_on(mount("fuse.s3fs", WitnessTrial::Followed));
    for (share, limits) in [
        (
            0.96,
            [(">= 95B/s", Met), (">= 97B/s", Unproven), (">= 101B/s", Missed), ("<= 200B/s", Met)],
        ),
        (
            0.5,
            [
                (">= 50B/s", Met),
                (">= 51B/s", Unproven),
                (">= 101B/s", Missed),
                ("<= 200B/s", Unproven),
            ],
        ),
    ] {
        witness(&mut result, share, [share; 2]);
        for (limit, expected) in limits {
            assert_eq!(verdict(&result, "read_throughput", limit), expected, "{share} {limit}");
        }
        assert_eq!(verdict(&result, "read_max", "< 2s"), if share > 0.95 { Met } else { Unproven });
        assert_eq!(verdict(&result, "read_max", "< 0.5s"), Missed);
    }
    result.plan.accept.push("io.Unwitnessed-Reads".into());
    assert_eq!(verdict(&result, "read_throughput", ">= 99B/s"), Met);
    assert_eq!(warning_codes(&result), ["unwitnessed_reads"]);
}

#[test]
fn one_nodes_cache_spoils_only_the_limits_on_nodes() {
    let mut result = reads_on(mount("nfs4", WitnessTrial::Followed));
    witness(&mut result, 0.99, [1.0, 0.1]);
    assert_eq!(verdict(&result, "read_max", "< 2s"), Verdict::Met);
    assert_eq!(verdict(&result, "worst_node.read_max", "< 2s"), Verdict::Unproven);
    assert_eq!(verdict(&result, "worst_node.read_throughput", ">= 11B/s"), Verdict::Unproven);
}

#[test]
fn unseen_reads_are_called_cached_only_if_the_witness_is_known_to_see_the_daemon() {
    for (trial, state) in [
        (WitnessTrial::Followed, CacheState::Cached),
        (WitnessTrial::NotFollowed, CacheState::Unknown),
    ] {
        let mut result = reads_on(mount("moosefs", trial));
        witness(&mut result, 0.0, [0.0; 2]);
        set_cache_states(&mut result);
        assert_eq!(result.workloads[0].cache.unwrap().state, state);
        assert_eq!(verdict(&result, "read_throughput", "> 1B/s"), Verdict::Unproven);
        let names_namespace = warnings(&result).iter().any(|w| w.message.contains("namespace"));
        assert_eq!(names_namespace, state == CacheState::Unknown);
    }
}

#[test]
fn a_result_without_a_witness_is_faulted_only_on_fuse_or_in_ram() {
    let in_ram = TargetFacts { cache_probe: CacheProbe::InMemory, ..Default::default() };
    for (facts, expected) in [
        (mount("ext4", WitnessTrial::NotTried), Verdict::Met),
        (mount("wekafs", WitnessTrial::ProbeOnly), Verdict::Met),
        (mount("moosefs", WitnessTrial::NotTried), Verdict::Unproven),
        (in_ram, Verdict::Unproven),
    ] {
        assert_eq!(verdict(&reads_on(facts), "read_throughput", "> 1B/s"), expected);
    }
    assert_eq!(warning_codes(&reads_on(mount("wekafs", WitnessTrial::ProbeOnly))), ["no_witness"]);
}

#[test]
fn advice_and_warnings_fit_the_filesystem() {
    let mut zfs = reads_on(mount("zfs", WitnessTrial::Followed));
    witness(&mut zfs, 0.1, [0.1; 2]);
    assert!(!warnings(&zfs)[0].message.contains("direct"));

    for (version, expected) in [("2.15.6", vec!["read_ahead"]), ("2.17.0_ddn1", vec![])] {
        let client_version = Some(version.into());
        let mut lustre =
            reads_on(TargetFacts { client_version, ..mount("lustre", WitnessTrial::Followed) });
        let Kind::Stream(spec) = &mut lustre.plan.workloads[0].kind else { panic!() };
        spec.pattern = Pattern::Random;
        assert_eq!(warning_codes(&lustre), expected);
    }

    let mut vast = reads_on(mount("nfs", WitnessTrial::Followed));
    for (node, ports) in vast.nodes.iter_mut().zip(["10.0.0.1-10.0.0.2", "10.0.0.3-10.0.0.4"]) {
        node.targets.get_mut("main").unwrap().mount_options = format!("rw,localports={ports}");
    }
    assert_eq!(warning_codes(&vast), [""; 0]);
}

#[test]
fn a_shared_file_has_a_single_stripe_if_most_of_it_lies_in_such_parts_of_its_layout() {
    const MIB: u64 = 1 << 20;
    let part = |end, count| LayoutPart { end, count, size: MIB };
    let progressive = [part(Some(MIB), 0), part(Some(1024 * MIB), 1), part(None, -1)];
    for (layout, count, each_of_two_ranks, warns) in [
        (&progressive[..], -1, 8 * MIB, true),
        (&progressive, -1, 1023 * MIB, true),
        (&progressive, -1, 1025 * MIB, false),
        (&[], 1, 1025 * MIB, true),
        (&[], 2, 8 * MIB, false),
    ] {
        let (layout, stripes) = (layout.to_vec(), Some(Stripes { count, size: MIB }));
        let mut result =
            reads_on(TargetFacts { layout, stripes, ..mount("lustre", WitnessTrial::Followed) });
        let Kind::Stream(spec) = &mut result.plan.workloads[0].kind else { panic!() };
        (spec.layout, spec.bytes_per_rank) =
            (Layout::SharedFile, Auto::Fixed(Bytes(each_of_two_ranks)));
        assert_eq!(
            warning_codes(&result).contains(&"single_stripe".into()),
            warns,
            "{each_of_two_ranks}"
        );
    }
}

#[test]
fn a_mistyped_code_is_refused_and_so_is_accepting_an_unfinished_run() {
    let refusal = |entry: &str| {
        let mut plan = reads_on(TargetFacts::default()).plan;
        plan.accept.push(entry.into());
        check_accepted(&plan).err().map(|error| error.0).unwrap_or_default()
    };
    assert_eq!([refusal("odd_node"), refusal("io.cleanup_failed")], ["", ""]);
    assert!(refusal("cached_read").contains("did you mean `cached_reads`?"));
    assert!(refusal("oi.cached_reads").contains("no workload `oi`"));
    assert!(refusal("invalid_run").contains("can't be accepted"));
}

#[test]
fn the_glossary_explains_every_code_once_and_no_other() {
    let of_workloads = rules::RULES.iter().map(|rule| rule.code());
    let of_runs = rules::RUN_RULES.iter().map(|rule| rule.code());
    let used = std::collections::BTreeSet::from_iter(of_workloads.chain(of_runs).chain(code::ALL));
    let mut explained = Vec::from_iter(glossary::codes());
    explained.sort();
    assert_eq!(explained, Vec::from_iter(used));
}
