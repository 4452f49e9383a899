//! Runs the examples in the README and the manual.
//!
//! | A block tagged          | Is                                                                            |
//! | ----------------------- | ----------------------------------------------------------------------------- |
//! | `zuri`, `quoin` or `do` | a program, which must print the `text` block after it, or with none, succeed  |
//! | `LANGUAGE NAME`         | saved under that name, for later blocks on the page                           |
//! | `console`               | commands for `sh`, each after `$ ` and followed by what it must print         |
//!
//! Standard error counts as output. In what is expected, a line of `...` stands for any lines, and `...` within
//! a line for any text. A session is tested along with the first language whose command it names. Programs run on
//! virtual time, so that their deadlines hold on a busy machine.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fancy_regex::{Regex, escape};
use libtest_mimic::{Failed, Trial};
use wait_timeout::ChildExt;

use crate::case::TIME_LIMIT;
use crate::{Language, root};

#[derive(Debug, PartialEq)]
enum Step {
    Save {
        name: String,
        text: String,
    },
    Run {
        language: Language,
        command: String,
        expected: Option<String>,
    },
}

pub fn trials(binary: &'static str, language: Language) -> Vec<Trial> {
    let trials = pages().into_iter().filter_map(|page| {
        let mut steps = steps(&fs::read_to_string(&page).expect("a page is text"));
        steps.retain(
            |step| !matches!(step, Step::Run { language: other, .. } if *other != language),
        );
        let name = format!("manual: {}", page.strip_prefix(root()).ok()?.display());
        let runs = steps.iter().any(|step| matches!(step, Step::Run { .. }));
        runs.then(|| Trial::test(name, move || follow(&steps, Path::new(binary))))
    });
    trials.collect()
}

fn pages() -> Vec<PathBuf> {
    let files = ["", "docs"]
        .iter()
        .flat_map(|folder| fs::read_dir(root().join(folder)))
        .flatten()
        .flatten();
    let mut pages: Vec<PathBuf> = files.map(|file| file.path()).collect();
    pages.retain(|path| path.extension() == Some("md".as_ref()));
    pages.sort();
    pages
}

fn steps(page: &str) -> Vec<Step> {
    let fenced = page.split("\n```").skip(1).step_by(2);
    let mut blocks = fenced
        .map(|block| block.split_once('\n').unwrap_or((block, "")))
        .peekable();
    let mut steps = Vec::new();
    while let Some((tag, text)) = blocks.next() {
        if let Some((_, name)) = tag.split_once(' ') {
            steps.push(Step::Save {
                name: name.to_owned(),
                text: format!("{text}\n"),
            });
        } else if let Some(language) = Language::ALL
            .into_iter()
            .find(|language| language.tag() == tag)
        {
            let name = format!("example.{}", language.extension());
            let expected = blocks
                .next_if(|&(tag, _)| tag == "text")
                .map(|(_, text)| text.to_owned());
            let command = format!("{} --virtual-time {name}", language.command());
            steps.extend([
                Step::Save {
                    name,
                    text: format!("{text}\n"),
                },
                Step::Run {
                    language,
                    command,
                    expected,
                },
            ]);
        } else if tag == "console" {
            steps.extend(session(text));
        }
    }
    steps
}

fn session(text: &str) -> Vec<Step> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    let mut named =
        words.filter_map(|word| Language::ALL.into_iter().find(|it| it.command() == word));
    let language = named.next().unwrap_or(Language::Zuri);
    let step = |exchange: &str| {
        let (command, expected) = exchange.split_once('\n').unwrap_or((exchange, ""));
        Step::Run {
            language,
            command: command.to_owned(),
            expected: Some(expected.to_owned()),
        }
    };
    format!("\n{text}")
        .split("\n$ ")
        .skip(1)
        .map(step)
        .collect()
}

fn follow(steps: &[Step], binary: &Path) -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    let (folder, output) = (scratch.path().join("page"), scratch.path().join("output"));
    fs::create_dir(&folder)?;
    std::os::unix::fs::symlink(root().join("examples"), folder.join("examples"))?;
    let path = format!(
        "{}:{}",
        binary.with_file_name("").display(),
        std::env::var("PATH")?
    );
    for step in steps {
        match step {
            Step::Save { name, text } => {
                fs::create_dir_all(folder.join(name).with_file_name(""))?;
                fs::write(folder.join(name), text)?;
            }
            Step::Run {
                command, expected, ..
            } => {
                let mut shell = Command::new("sh");
                shell
                    .args(["-c", &format!("exec 2>&1\n{command}")])
                    .current_dir(&folder)
                    .env("PATH", &path);
                let mut child = shell
                    .stdin(Stdio::null())
                    .stdout(File::create(&output)?)
                    .spawn()?;
                let Some(status) = child.wait_timeout(TIME_LIMIT)? else {
                    child.kill()?;
                    return Err(format!("`{command}` gave no result in {TIME_LIMIT:?}").into());
                };
                let printed = fs::read_to_string(&output)?;
                if !expected
                    .as_ref()
                    .map_or(status.success(), |expected| fits(&printed, expected))
                {
                    let expected = expected.as_deref().unwrap_or("success");
                    return Err(format!(
                        "`{command}` printed:\n{printed}\nThe page expects:\n{expected}"
                    )
                    .into());
                }
            }
        }
    }
    Ok(())
}

fn fits(printed: &str, expected: &str) -> bool {
    let lines = expected
        .trim_end()
        .lines()
        .map(|line| match line.trim_end() {
            "..." => "(?:.*\n)*".to_owned(),
            line => line.split("...").map(escape).collect::<Vec<_>>().join(".*") + "\n",
        });
    let pattern =
        Regex::new(&format!(r"\A{}\z", lines.collect::<String>())).expect("the text is escaped");
    let printed: String = printed
        .trim_end()
        .lines()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect();
    pattern.is_match(&printed).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(page: &str) -> bool {
        follow(&steps(page), Path::new("/bin/sh")).is_ok()
    }

    #[test]
    fn a_session_must_print_what_the_page_says() {
        let page = |session| {
            format!("Title\n```toml a/b.toml\none\ntwo\n```\n\n```console\n{session}\n```\n")
        };
        assert!(check(&page("$ cat a/b.toml\none\ntwo\n$ true")));
        assert!(check(&page("$ cat a/b.toml\n...\nt...")));
        assert!(!check(&page("$ cat a/b.toml\none")));
        assert!(!check(&page("$ true\n$ cat missing")));
    }

    #[test]
    fn every_link_between_files_leads_somewhere() {
        for page in pages() {
            let text = fs::read_to_string(&page).unwrap();
            let prose = text
                .split("\n```")
                .step_by(2)
                .flat_map(|part| part.split('`').step_by(2));
            let targets = prose
                .flat_map(|part| part.split("](").skip(1))
                .filter_map(|it| it.split([')', '#']).next());
            for target in targets.filter(|target| !target.contains("://")) {
                assert!(
                    page.with_file_name(target).exists(),
                    "{} links to {target}",
                    page.display()
                );
            }
        }
    }
}
