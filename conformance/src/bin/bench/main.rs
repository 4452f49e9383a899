//! Times the three languages beside other runtimes. `conformance/bench/README.md` gives the method.

mod contender;
mod measure;
mod report;
mod workload;

use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use clap::Parser;

use contender::Contender;
use measure::Method;

type Checked<T = ()> = Result<T, Box<dyn Error>>;

/// The fewest runs behind a start-up time.
const START_UP_RUNS: u32 = 15;

/// Time zuri, qn and do beside the peers found on PATH.
#[derive(Parser)]
struct Options {
    /// Workloads and groups [default: all]
    names: Vec<String>,
    /// Runs of each program
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Multiply every size by this
    #[arg(long, value_name = "F", default_value_t = 1.0, value_parser = positive)]
    scale: f64,
    /// Seconds allowed for one run
    #[arg(long, value_name = "S", default_value_t = 60)]
    timeout: u64,
    /// Compare with this peer alone, not the best
    #[arg(long, value_name = "PEER")]
    against: Option<String>,
    /// Compare CPU time, not wall time
    #[arg(long)]
    cpu: bool,
    /// Print one Markdown table
    #[arg(long)]
    markdown: bool,
    /// Also draw the speed-ups
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
    /// Use the binaries in this folder instead of building them
    #[arg(long, value_name = "DIR")]
    bin: Option<PathBuf>,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&number: &f64| number > 0.0 && number.is_finite())
        .ok_or("expected a number above 0")
}

fn build_binaries() -> Checked<PathBuf> {
    let target = conformance::root().join("target");
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--release", "--target-dir"])
        .arg(&target)
        .current_dir(conformance::root());
    match cargo.status()?.success() {
        true => Ok(target.join("release")),
        false => Err("the release build failed".into()),
    }
}

fn contenders(options: &Options) -> Checked<Vec<Contender>> {
    let mut peers = contender::peers();
    if let Some(name) = &options.against {
        let known = peers
            .iter()
            .map(|peer| peer.name)
            .collect::<Vec<_>>()
            .join(", ");
        peers.retain(|peer| peer.name == name);
        if peers.is_empty() {
            return Err(format!("there is no peer called {name}; there are {known}").into());
        }
    }
    let folder = options
        .bin
        .as_ref()
        .map_or_else(build_binaries, |folder| Ok(std::path::absolute(folder)?))?;
    let (found, missing): (Vec<_>, Vec<_>) = contender::ours(&folder)
        .into_iter()
        .chain(peers)
        .partition(Contender::is_installed);
    if let Some(ours) = missing.iter().find(|contender| contender.is_ours) {
        return Err(format!("there is no {} in {}", ours.name, folder.display()).into());
    }
    missing
        .iter()
        .for_each(|peer| eprintln!("note: {} is not on PATH, so it is skipped", peer.name));
    Ok(found)
}

fn run(options: &Options) -> Checked {
    let all = workload::load(&conformance::root().join("conformance/bench"))?;
    if let Some(name) = options
        .names
        .iter()
        .find(|name| !all.iter().any(|workload| workload.is_named(name)))
    {
        return Err(format!("there is no workload or group called {name}").into());
    }
    let chosen: Vec<_> = (all.iter())
        .filter(|workload| {
            options.names.is_empty() || options.names.iter().any(|name| workload.is_named(name))
        })
        .collect();
    let contenders = contenders(options)?;
    let against = options.against.as_deref();
    let time_limit = Duration::from_secs(options.timeout);
    let method = Method {
        runs: options.runs,
        scale: options.scale,
        time_limit,
        by_cpu: options.cpu,
    };

    let empty = all
        .iter()
        .find(|workload| workload.name == "startup")
        .ok_or("there is no startup workload")?;
    let start_up_method = Method {
        runs: method.runs.max(START_UP_RUNS),
        scale: 1.0,
        ..method
    };
    let entered: Vec<_> = contenders
        .iter()
        .filter(|one| chosen.iter().any(|workload| one.enters(workload)))
        .collect();
    let entries = start_up_method
        .measure(empty, &entered, &HashMap::new())
        .entries;
    let start_up = entries
        .iter()
        .filter_map(|entry| Some((entry.name, entry.figure?)))
        .collect();

    let mut comparisons = Vec::new();
    for workload in chosen {
        let entrants: Vec<_> = contenders
            .iter()
            .filter(|contender| contender.enters(workload))
            .collect();
        let comparison = match workload.name == empty.name {
            true => start_up_method.measure(workload, &entrants, &HashMap::new()),
            false => method.measure(workload, &entrants, &start_up),
        };
        match options.markdown {
            true => eprintln!("{}", report::plain(&comparison, against)),
            false => println!("{}", report::plain(&comparison, against)),
        }
        comparisons.push(comparison);
    }
    if options.markdown {
        print!("{}", report::markdown(&comparisons, against));
    }
    if let Some(path) = &options.chart {
        fs::write(path, report::chart(&comparisons, against))
            .map_err(|error| format!("{}: {error}", path.display()))?;
    }
    let entries = comparisons
        .iter()
        .flat_map(|comparison| &comparison.entries);
    match entries
        .filter(|entry| entry.is_ours && entry.failure.is_some())
        .count()
    {
        0 => Ok(()),
        failed => Err(format!("{failed} of our programs failed").into()),
    }
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
