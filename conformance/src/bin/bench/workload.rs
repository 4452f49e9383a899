//! The table of workloads, `bench/workloads.toml`.

use std::fs;
use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item};

use crate::Checked;

/// What speed-ups compare. Less is better in each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    Time,
    PeakMemory,
    /// The program prints microseconds instead of a checksum.
    Latency,
}

pub struct Workload {
    pub name: String,
    pub folder: PathBuf,
    pub group: String,
    pub size: u64,
    pub metric: Metric,
    pub checksum: Option<u64>,
    /// Peers too slow for the full size, and what to divide it by.
    pub shrink: Vec<(String, u64)>,
    /// Peers that share memory instead of copying: shown, but never the best.
    pub floor: Vec<String>,
}

pub fn load(folder: &Path) -> Checked<Vec<Workload>> {
    let path = folder.join("workloads.toml");
    let read = || -> Checked<_> {
        let table: DocumentMut = fs::read_to_string(&path)?.parse()?;
        let workloads = table.iter().map(|(name, entry)| {
            Workload::from_entry(folder, name, entry)
                .ok_or(format!("[{name}] has a missing or bad value").into())
        });
        workloads.collect()
    };
    read().map_err(|error| format!("{}: {error}", path.display()).into())
}

fn whole(item: &Item) -> Option<u64> {
    item.as_integer()?.try_into().ok()
}

impl Workload {
    fn from_entry(folder: &Path, name: &str, entry: &Item) -> Option<Workload> {
        let shrink = entry
            .get("shrink")
            .and_then(Item::as_table_like)
            .into_iter()
            .flat_map(|peers| peers.iter());
        let floor = entry
            .get("floor")
            .and_then(Item::as_array)
            .into_iter()
            .flatten();
        Some(Workload {
            name: name.into(),
            folder: folder.join(name),
            group: entry.get("group")?.as_str()?.into(),
            size: whole(entry.get("size")?)?,
            metric: match entry.get("metric").map_or(Some("time"), Item::as_str)? {
                "time" => Metric::Time,
                "rss" => Metric::PeakMemory,
                "latency" => Metric::Latency,
                _ => return None,
            },
            checksum: entry.get("checksum").and_then(whole),
            shrink: shrink
                .map(|(peer, by)| Some((peer.into(), whole(by)?.max(1))))
                .collect::<Option<_>>()?,
            floor: floor
                .map(|peer| Some(peer.as_str()?.into()))
                .collect::<Option<_>>()?,
        })
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || self.group == name
    }
}

/// Replaces the literal where a program sets `SIZE`.
pub fn resize(source: &str, size: u64) -> Checked<String> {
    let settings = ["SIZE = ", "SIZE <- ", "-define(SIZE, "].into_iter();
    let mut ends = settings.flat_map(|setting| {
        source
            .match_indices(setting)
            .map(|(at, found)| at + found.len())
    });
    let (Some(end), None) = (ends.next(), ends.next()) else {
        return Err("it must set SIZE on exactly one line".into());
    };
    let rest = source[end..].trim_start_matches(|c: char| c.is_ascii_digit());
    Ok(format!("{}{size}{rest}", &source[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_size_is_rewritten() {
        assert_eq!(
            resize("SIZE <- 10;\nSIZE * 10", 25).unwrap(),
            "SIZE <- 25;\nSIZE * 10"
        );
        assert!(resize("SIZE = 1\nSIZE = 2", 3).is_err());
        assert!(resize("echo 1", 3).is_err());
    }

    #[test]
    fn every_program_is_listed_and_can_be_resized() {
        let folder = conformance::root().join("conformance/bench");
        let workloads = load(&folder).unwrap();
        let folders = fs::read_dir(folder)
            .unwrap()
            .flatten()
            .filter(|entry| entry.path().is_dir());
        assert_eq!(folders.count(), workloads.len());
        let files = workloads
            .iter()
            .flat_map(|workload| fs::read_dir(&workload.folder).unwrap().flatten());
        for program in files.filter(|file| file.path().file_stem() == Some("main".as_ref())) {
            let source = fs::read_to_string(program.path()).unwrap();
            assert!(resize(&source, 1).is_ok(), "{}", program.path().display());
        }
    }
}
