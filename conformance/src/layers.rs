//! Checks the directions of dependency that ARCHITECTURE.md states.

use std::fs;
use std::path::{Path, PathBuf};

use fancy_regex::Regex;
use walkdir::WalkDir;

use crate::root;

const FRONT_ENDS: [&str; 3] = ["zuri", "quoin", "do-lang"];

/// Each Rust file under a folder, without its comments.
fn code_in(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = WalkDir::new(folder)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let code = |path: &Path| {
        let text = fs::read_to_string(path).unwrap();
        text.lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let files = paths.filter(|path| path.extension() == Some("rs".as_ref()));
    files
        .map(|path| (path.strip_prefix(folder).unwrap().to_owned(), code(&path)))
        .collect()
}

/// The runtime's folders, from the table that lists them.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(root().join("ARCHITECTURE.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Folder |"))
        .skip(2);
    rows.map_while(|row| Some(row.strip_prefix("| `")?.split('`').next()?.to_owned()))
        .collect()
}

/// The first name of each path from the crate's root, in a file that is `depth` modules below that.
fn reached(code: &str, depth: usize) -> Vec<String> {
    let start = format!(r"(?<!::)\b(?:crate::|{})", "super::".repeat(depth));
    let paths = Regex::new(&format!(r"{start}(\w+|\{{[^;]*)")).unwrap();
    // Within braces, a first name is one that no `::` leads to.
    let (inner, firsts) = (
        Regex::new(r"::(\w+|\{[^{}]*\})").unwrap(),
        Regex::new(r"\w+").unwrap(),
    );
    let heads = paths
        .captures_iter(code)
        .map(|found| inner.replace_all(&found.unwrap()[1], "").into_owned());
    heads
        .flat_map(|head| {
            firsts
                .find_iter(&head)
                .map(|it| it.unwrap().as_str().to_owned())
                .collect::<Vec<_>>()
        })
        .collect()
}

#[test]
fn a_path_is_found_however_it_is_written() {
    let code =
        "use crate::{io::{vm, x}, pool}; crate::jit::f(); use super::super::task; use super::own;";
    assert_eq!(reached(code, 2), ["io", "pool", "jit", "task"]);
}

#[test]
fn each_folder_of_the_runtime_uses_only_those_above_it() {
    let (layers, mut faults) = (layers(), Vec::new());
    let rank = |name: &str| layers.iter().position(|layer| layer == name);
    for (path, code) in code_in(&root().join("shared-runtime/src")) {
        let module = path.with_extension("");
        let own = module.iter().next().unwrap().to_str().unwrap();
        // Code that only tests and fuzzers run may use anything.
        if own == "lib" || own == "fuzzing" || module.ends_with("tests") {
            continue;
        }
        assert!(rank(own).is_some(), "ARCHITECTURE.md does not list `{own}`");
        let depth = module.iter().count() - usize::from(module.ends_with("mod"));
        let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let below = reached(code, depth)
            .into_iter()
            .filter(|name| rank(name) > rank(own));
        faults.extend(below.map(|name| format!("{} uses {name}", path.display())));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn nothing_but_the_tests_depends_on_a_front_end() {
    for package in FRONT_ENDS.into_iter().chain(["shared-runtime"]) {
        let manifest = fs::read_to_string(root().join(package).join("Cargo.toml")).unwrap();
        let manifest: toml_edit::DocumentMut = manifest.parse().unwrap();
        for other in FRONT_ENDS {
            assert!(
                manifest["dependencies"].get(other).is_none(),
                "{package} depends on {other}"
            );
        }
    }
}

/// `forbid`, unlike the workspace's `deny`, cannot be lifted further in.
#[test]
fn a_front_end_forbids_unsafe_code() {
    for package in FRONT_ENDS {
        let library = fs::read_to_string(root().join(package).join("src/lib.rs")).unwrap();
        assert!(
            library.contains("#![forbid(unsafe_code)]"),
            "{package} does not"
        );
    }
}
