//! A long run of the soak test.

use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use clap::Parser;
use conformance::Language;
use conformance::soak::Soak;

/// Keep each language busy with tasks, isolates, timeouts and HTTP on loopback. Fail unless every message
/// arrives, and memory and descriptors stay flat.
#[derive(Parser)]
struct Options {
    /// How long to run
    #[arg(long, default_value_t = 1200)]
    seconds: u64,
    /// The percentage of the time that each language works
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..=100))]
    load: u8,
    /// The folder with the binaries
    #[arg(long, value_name = "DIR", default_value = "target/release")]
    bin: PathBuf,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let soak = Soak {
        length: Duration::from_secs(options.seconds),
        load: f64::from(options.load) / 100.0,
    };
    let run = |language: Language| {
        let binary = options.bin.join(language.binary());
        let script = conformance::root()
            .join("conformance/cases/system")
            .join(language.tag())
            .join("soak");
        match soak.run(&binary, &script.with_extension(language.extension())) {
            Ok(summary) => println!("{}: {summary}", binary.display()),
            Err(failure) => {
                eprintln!(
                    "error: {}: {}",
                    binary.display(),
                    failure.message().unwrap_or_default()
                );
                return false;
            }
        }
        true
    };
    let passed = thread::scope(|scope| {
        Language::ALL
            .map(|it| scope.spawn(move || run(it)))
            .map(|it| it.join())
    });
    ExitCode::from(u8::from(
        !passed.iter().all(|passed| matches!(passed, Ok(true))),
    ))
}
