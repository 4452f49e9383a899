//! A long run of the differential test.

use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use conformance::Language;
use conformance::differential::{Subject, source};

/// Run random programs interpreted and compiled, and save each one that behaves differently.
#[derive(Parser)]
struct Options {
    /// zuri, qn or do [default: all three]
    #[arg(value_parser = language)]
    languages: Vec<Language>,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many seeds to try
    #[arg(long, default_value_t = 1000)]
    seeds: u64,
    /// The folder with the binaries
    #[arg(long, value_name = "DIR", default_value = "target/release")]
    bin: PathBuf,
    /// The folder for programs that fail
    #[arg(long, value_name = "DIR", default_value = "target/differential")]
    save: PathBuf,
    /// Save each program whole, without looking for a smaller one
    #[arg(long)]
    no_shrink: bool,
    /// Print the programs instead of running them
    #[arg(long)]
    print: bool,
}

fn language(name: &str) -> Result<Language, &'static str> {
    Language::ALL
        .into_iter()
        .find(|language| language.binary() == name)
        .ok_or("expected zuri, qn or do")
}

/// Says whether the program passed.
fn check(options: &Options, seed: u64, language: Language) -> Result<bool, Box<dyn Error>> {
    let binary = std::path::absolute(options.bin.join(language.binary()))?;
    let subject = Subject {
        binary: &binary,
        language,
    };
    let found = subject
        .check(seed)
        .map_err(|error| format!("cannot run {}: {error}", binary.display()))?;
    let Some(found) = found else { return Ok(true) };
    let path = options
        .save
        .join(format!("{seed}.{}", language.extension()));
    println!("{}: {}", path.display(), found.complaint);
    fs::create_dir_all(&options.save)?;
    fs::write(
        path,
        if options.no_shrink {
            source(seed, language)
        } else {
            subject.shrink(found)
        },
    )?;
    Ok(false)
}

fn main() -> ExitCode {
    let options = Options::parse();
    let languages = if options.languages.is_empty() {
        &Language::ALL[..]
    } else {
        &options.languages
    };
    let (mut programs, mut failures) = (0, 0);
    for seed in options.from..options.from.saturating_add(options.seeds) {
        for &language in languages {
            if options.print {
                println!("{}", source(seed, language));
                continue;
            }
            programs += 1;
            match check(&options, seed, language) {
                Ok(passed) => failures += u64::from(!passed),
                Err(error) => {
                    eprintln!("error: {error}");
                    return ExitCode::FAILURE;
                }
            }
        }
    }
    eprintln!("{programs} programs run, {failures} failed");
    ExitCode::from(u8::from(failures > 0))
}
