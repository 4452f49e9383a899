//! The flags that every command line has: those for finding concurrency bugs, and `--max-heap`.

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Args, Command, FromArgMatches, value_parser};

use super::{explore, fail};
use crate::inspect::trace;
use crate::{code, limits, pool};

const SEED_VARIABLE: &str = "BRAID_SEED";
const VIRTUAL_TIME_VARIABLE: &str = "BRAID_VIRTUAL_TIME";
const MAX_HEAP_VARIABLE: &str = "BRAID_MAX_HEAP";

#[derive(Args, Default)]
#[command(next_help_heading = "Finding concurrency bugs")]
pub struct Debugging {
    /// Shuffle the order of tasks, timers and isolates, in the same way for the same N [env: BRAID_SEED]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Tie the clock to the work done, and skip ahead whenever everything is asleep [env: BRAID_VIRTUAL_TIME]
    #[arg(long)]
    virtual_time: bool,
    /// Try N seeds on virtual time, and say how to replay the first that fails
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    explore: Option<u64>,
    /// Write what each task does to FILE, as a trace for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Raise an error in an isolate that holds more than SIZE, such as 512M or 2G [env: BRAID_MAX_HEAP]
    #[arg(long, value_name = "SIZE", value_parser = heap_size, help_heading = "Limits")]
    max_heap: Option<usize>,
}

impl Debugging {
    /// Takes these flags out of the arguments of a bundled program, such as a test runner, that parses the rest.
    pub fn take_from(&mut self, words: &mut Vec<String>) {
        let command = Debugging::augment_args(Command::new("test").no_binary_name(true));
        let (mut own, mut given) = (Vec::new(), std::mem::take(words).into_iter());
        while let Some(word) = given.next() {
            let name = word
                .strip_prefix("--")
                .and_then(|flag| flag.split('=').next());
            match command
                .get_arguments()
                .find(|flag| name.is_some() && flag.get_long() == name)
            {
                Some(flag) if flag.get_action().takes_values() && !word.contains('=') => {
                    own.extend([word].into_iter().chain(given.next()));
                }
                Some(_) => own.push(word),
                None => words.push(word),
            }
        }
        let late = Debugging::from_arg_matches(&command.get_matches_from(own))
            .unwrap_or_else(|error| error.exit());
        *self = Debugging {
            seed: late.seed.or(self.seed),
            virtual_time: late.virtual_time || self.virtual_time,
            explore: late.explore.or(self.explore),
            trace: late.trace.or(self.trace.take()),
            max_heap: late.max_heap.or(self.max_heap),
        };
    }

    pub fn explores(&self) -> bool {
        self.explore.is_some()
    }

    /// Call it first of all, while there is one thread. With `--explore` it never returns.
    pub fn apply(self) {
        if let Some(bytes) = self
            .max_heap
            .or_else(|| from_environment(MAX_HEAP_VARIABLE, heap_size))
        {
            bequeath(MAX_HEAP_VARIABLE, &bytes.to_string());
            limits::set_max_heap(bytes);
        }
        let seed = self.seed.or_else(|| from_environment(SEED_VARIABLE, seed));
        let virtual_time =
            self.virtual_time || variable(VIRTUAL_TIME_VARIABLE).is_some_and(|value| value != "0");
        if let Some(count) = self.explore {
            let given = [
                ("--seed", self.seed.is_some()),
                ("--virtual-time", self.virtual_time),
            ];
            explore::run(
                seed.unwrap_or(1),
                count,
                given.iter().filter(|flag| flag.1).map(|flag| flag.0),
            );
        }
        if let Some(seed) = seed {
            bequeath(SEED_VARIABLE, &seed.to_string());
            code::stop_before_calls();
            fastrand::seed(seed);
        }
        if virtual_time {
            bequeath(VIRTUAL_TIME_VARIABLE, "1");
        }
        if seed.is_some() || virtual_time {
            pool::simulate(seed, virtual_time);
        }
        if let Some(path) = self.trace {
            trace::start(&path).unwrap_or_else(|error| {
                fail(&format!(
                    "error: cannot write a trace to {}: {error}",
                    path.display()
                ))
            });
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(|value| value.to_string_lossy().into_owned())
}

/// Exits if it cannot be parsed.
fn from_environment<T>(name: &str, parse: fn(&str) -> Result<T, String>) -> Option<T> {
    let text = variable(name)?;
    let refuse = |rule| {
        clap::Error::raw(
            ErrorKind::InvalidValue,
            format!("{name} {rule}, not '{text}'\n"),
        )
        .exit()
    };
    Some(parse(&text).unwrap_or_else(refuse))
}

fn seed(text: &str) -> Result<u64, String> {
    text.parse()
        .map_err(|_| format!("must be a whole number from 0 to {}", u64::MAX))
}

fn heap_size(text: &str) -> Result<usize, String> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .ok()
        .filter(|&bytes| bytes >= 1 << 20);
    bytes
        .and_then(|bytes| bytes.try_into().ok())
        .ok_or("must be a size of at least 1M, such as 512M or 2G".into())
}

/// Passes a flag on to child processes, such as workers and test files.
#[allow(unsafe_code)]
fn bequeath(name: &str, value: &str) {
    // SAFETY: `apply` runs before any other thread has started.
    unsafe { std::env::set_var(name, value) }
}
