//! Calls the library with wrong, missing, huge and re-entrant arguments. It may raise, but must not crash or hang.
//!
//! The programs in `cases/misuse` are given every word that might name something in the library's source, and ask
//! each of their receivers which of those it understands. So a new native is covered with no change here.
//!
//! They run in a scratch folder, and no string of theirs is an absolute path. Whatever starts a program, opens a socket
//! or knows of another folder is a receiver only when they are `confined`: by bubblewrap, with no network, no view of
//! other processes, and nothing else to write to.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Duration;

use fancy_regex::Regex;
use libtest_mimic::{Failed, Trial};
use wait_timeout::ChildExt;
use walkdir::WalkDir;

use crate::Language;

/// Only to end a hang.
const TIME_LIMIT: Duration = Duration::from_secs(900);
/// If fewer calls than this give a value, the program is not reaching the library.
const FEWEST_ANSWERS: usize = 2000;

const ZURI_KEYWORDS: &str = "and as assert break catch class const continue def default do echo else false for if \
    import in iter nil or parent raise return self static true using var when while";

/// Bubblewrap's options, up to the folder that may be written.
const CONFINEMENT: &str =
    "--unshare-all --new-session --die-with-parent --ro-bind / / --dev /dev --proc /proc --bind";

#[derive(Clone, Copy, PartialEq)]
enum Sweep {
    Quick,
    /// Every pair of arguments.
    Thorough,
    Confined,
}

/// All but the quick one run only with `--ignored`.
pub fn trials(binary: &'static str, language: Language) -> [Trial; 3] {
    [
        ("quick", Sweep::Quick),
        ("thorough", Sweep::Thorough),
        ("confined", Sweep::Confined),
    ]
    .map(|(name, sweep)| {
        Trial::test(format!("misuse: {name}"), move || {
            check(binary, language, sweep)
        })
        .with_ignored_flag(sweep != Sweep::Quick)
    })
}

fn words(language: Language) -> Result<BTreeSet<String>, Failed> {
    let pattern = Regex::new(match language {
        Language::Quoin => r#"(?m)(?:"|^    (?:#')?)([^\s"'\\]+)(?:"|'? -+> )"#,
        _ => r#"(?m)(?:"|!\(|def |class |^ +(?:static )?)([A-Za-z]\w*)["() :\n]"#,
    })?;
    let source = crate::root()
        .join(["zuri", "quoin", "do-lang"][language as usize])
        .join("src");
    let mut words = BTreeSet::new();
    for file in ["library", "concurrency"]
        .into_iter()
        .flat_map(|folder| WalkDir::new(source.join(folder)))
    {
        let text = fs::read_to_string(file?.path()).unwrap_or_default();
        words.extend(
            pattern
                .captures_iter(text.as_str())
                .flatten()
                .map(|found| found[1].to_owned()),
        );
    }
    words.retain(|word| {
        language != Language::Zuri || ZURI_KEYWORDS.split(' ').all(|keyword| keyword != word)
    });
    Ok(words)
}

/// Defines `words`, with a way to use each in a language that cannot look a member up by name, and the sweep.
fn prelude(language: Language, sweep: Sweep) -> Result<String, Failed> {
    let (each, whole) = match language {
        Language::Zuri => (
            "{name: '§', global: @ => §, get_from: @(r) => r.§, call_on: @(r, a, b, c, d, n) => \
             n == 0 ? r.§() : n == 1 ? r.§(a) : n == 2 ? r.§(a, b) : n == 3 ? r.§(a, b, c) : r.§(a, b, c, d)}, ",
            "var words = [§]; var thorough = ¶; var confined = ¤;",
        ),
        Language::Quoin => (
            "'§' ",
            "var words = #( §); var thorough = ¶; var confined = ¤;",
        ),
        Language::Do => (
            "[\"§\", (do |r| (r.§))], ",
            "let words thorough confined = [[§], ¶, ¤]",
        ),
    };
    let words: String = words(language)?
        .iter()
        .map(|word| each.replace('§', word))
        .collect();
    let is = |wanted| (sweep == wanted).to_string();
    Ok(whole
        .replace('¶', &is(Sweep::Thorough))
        .replace('¤', &is(Sweep::Confined))
        .replace('§', &words))
}

fn check(binary: &str, language: Language, sweep: Sweep) -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    let name = format!("misuse.{}", language.extension());
    let [folder, program, errors] =
        ["folder", &name, "errors"].map(|name| scratch.path().join(name));
    let body = fs::read_to_string(crate::root().join("conformance/cases/misuse").join(name))?;
    // In place of the first line, which is a comment, so that the others keep their numbers.
    fs::write(
        &program,
        prelude(language, sweep)? + &body[body.find('\n').unwrap_or(0)..],
    )?;
    fs::create_dir(&folder)?;
    let mut command = Command::new(if sweep == Sweep::Confined {
        "bwrap"
    } else {
        binary
    });
    if sweep == Sweep::Confined {
        command
            .args(CONFINEMENT.split(' '))
            .args([&folder, &folder])
            .arg(binary);
    }
    let mut child = command
        .args(["--virtual-time", "--max-heap", "8M"])
        .arg(program)
        .current_dir(&folder)
        .envs([("HOME", &folder), ("TMPDIR", &folder)])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&errors)?)
        .spawn()?;
    let status = child.wait_timeout(TIME_LIMIT)?;
    child.kill()?;
    child.wait()?;

    // The program writes `@ NAME` before it calls each member, and at the end `@ done MEMBERS CALLS ANSWERS`.
    let errors = String::from_utf8_lossy(&fs::read(errors)?).into_owned();
    let last = errors.rsplit("\n@ ").next().unwrap_or_default();
    match last
        .strip_prefix("done ")
        .and_then(|rest| rest.split_whitespace().nth(2)?.parse().ok())
    {
        Some(FEWEST_ANSWERS..) if status.is_some_and(|status| status.success()) => Ok(()),
        _ => Err(format!(
            "{}, at {last}",
            status.map_or("it hung".to_owned(), |status| status.to_string())
        )
        .into()),
    }
}
