//! `--explore`: runs this same command under one seed after another, each time in a new process.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::{Output, Stdio};

use super::fail;
use crate::io::output;
use crate::task::NEVER_JOINED;

const ERASE_LINE: &str = "\r\x1b[K";

/// `replaced` are the other flags on the command line that each run gets afresh.
pub fn run<'a>(first: u64, count: u64, replaced: impl Iterator<Item = &'a str>) -> ! {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    replaced.for_each(|flag| _ = remove(&mut words, flag));
    let place = remove(&mut words, "--explore");
    let show_progress = |text: &str| {
        if io::stderr().is_terminal() {
            output::print_error(format!("{ERASE_LINE}{text}"));
        }
    };
    for tried in 0..count {
        let (seed, mut words) = (first.wrapping_add(tried), words.clone());
        words.splice(
            place..place,
            ["--seed", &seed.to_string(), "--virtual-time"].map(OsString::from),
        );
        show_progress(&format!(
            "explore: trying seed {seed} ({} of {count})",
            tried + 1
        ));
        let run = attempt(&words)
            .unwrap_or_else(|error| fail(&format!("error: cannot run seed {seed}: {error}")));
        if let Some(verdict) = verdict(&run) {
            show_progress("");
            output::print(run.stdout);
            output::print_error(run.stderr);
            let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
            let replay = shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default();
            fail(&format!(
                "explore: seed {seed} failed ({verdict}). To replay it:\n  {replay}"
            ));
        }
    }
    show_progress("");
    output::print_error(format!(
        "explore: no failure in {count} seed{}\n",
        if count == 1 { "" } else { "s" }
    ));
    output::exit(0)
}

/// Takes out a flag and its value, and gives where it was. It comes before any word of the script's that is like it.
fn remove(words: &mut Vec<OsString>, flag: &str) -> usize {
    let is_flag =
        |word: &OsString| word.to_str().and_then(|word| word.split('=').next()) == Some(flag);
    let place = words
        .iter()
        .position(is_flag)
        .expect("the command line had this flag");
    if words.remove(place) == flag && flag != "--virtual-time" {
        words.remove(place);
    }
    place
}

fn attempt(words: &[OsString]) -> io::Result<Output> {
    crate::io::platform::own_command()?
        .args(&words[1..])
        .stdin(Stdio::null())
        .output()
}

/// What went wrong, if anything did.
fn verdict(run: &Output) -> Option<String> {
    match run.status.success() {
        true => String::from_utf8_lossy(&run.stderr)
            .contains(NEVER_JOINED)
            .then(|| "an unjoined failure".into()),
        false => Some(run.status.to_string()),
    }
}
