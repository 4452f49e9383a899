//! Runs one workload, and turns its samples into figures and speed-ups.

use std::collections::HashMap;
use std::time::Duration;

use crate::contender::{Contender, Sample};
use crate::workload::{Metric, Workload};

/// A peer that has used this long on a workload is not run again.
const REPEAT_LIMIT_MS: f64 = 10_000.0;

#[derive(Clone, Copy)]
pub struct Method {
    pub runs: u32,
    pub scale: f64,
    pub time_limit: Duration,
    /// Whether times are user plus system time, rather than wall time.
    pub by_cpu: bool,
}

/// One contender's results in one workload.
pub struct Entry {
    pub name: &'static str,
    pub is_ours: bool,
    pub size: u64,
    pub samples: Vec<Sample>,
    pub failure: Option<String>,
    /// In the unit of the workload's metric, at the full size.
    pub figure: Option<f64>,
}

pub struct Comparison<'a> {
    pub workload: &'a Workload,
    pub size: u64,
    pub entries: Vec<Entry>,
}

impl Entry {
    pub fn median(&self, of: impl Fn(&Sample) -> f64) -> f64 {
        let mut values: Vec<f64> = self.samples.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
    }
}

impl Method {
    /// Contenders take turns, so that a busy spell falls on all of them.
    pub fn measure<'a>(
        &self,
        workload: &'a Workload,
        contenders: &[&Contender],
        start_up: &HashMap<&str, f64>,
    ) -> Comparison<'a> {
        let size = ((workload.size as f64 * self.scale).round() as u64).max(1);
        let (mut entries, mut folders) = (Vec::new(), Vec::new());
        for &&Contender { name, is_ours, .. } in contenders {
            let divisor = workload
                .shrink
                .iter()
                .find(|(peer, _)| peer == name)
                .map_or(1, |&(_, by)| by);
            let size = (size / divisor).max(1);
            entries.push(Entry {
                name,
                is_ours,
                size,
                samples: Vec::new(),
                failure: None,
                figure: None,
            });
        }
        for (contender, entry) in contenders.iter().zip(&mut entries) {
            let folder = contender.prepare(workload, entry.size);
            folders.push(folder.map_err(|error| entry.failure = Some(error.to_string())));
        }
        for _ in 0..self.runs {
            for ((contender, entry), folder) in contenders.iter().zip(&mut entries).zip(&folders) {
                let used: f64 = entry.samples.iter().map(|sample| sample.wall_ms).sum();
                if let (Ok(folder), None) = (folder, &entry.failure)
                    && (entry.is_ours || used < REPEAT_LIMIT_MS)
                {
                    match contender.run(folder.path(), self.time_limit) {
                        Ok(sample) => entry.samples.push(sample),
                        Err(error) => entry.failure = Some(error.to_string()),
                    }
                }
            }
        }
        self.judge(
            Comparison {
                workload,
                size,
                entries,
            },
            start_up,
        )
    }

    fn judge<'a>(
        &self,
        mut comparison: Comparison<'a>,
        start_up: &HashMap<&str, f64>,
    ) -> Comparison<'a> {
        if comparison.workload.metric != Metric::Latency {
            comparison.check_sums();
        }
        for entry in comparison
            .entries
            .iter_mut()
            .filter(|entry| entry.failure.is_none())
        {
            entry.figure = Some(match comparison.workload.metric {
                Metric::PeakMemory => entry.median(|sample| sample.peak_mb),
                Metric::Latency => entry.median(|sample| sample.printed as f64).max(1.0),
                Metric::Time => {
                    let whole = entry.median(|sample| {
                        if self.by_cpu {
                            sample.cpu_ms
                        } else {
                            sample.wall_ms
                        }
                    });
                    // Less than a tenth is only the noise in starting up.
                    let net = (whole - start_up.get(entry.name).unwrap_or(&0.0)).max(whole / 10.0);
                    net * comparison.size as f64 / entry.size as f64
                }
            });
        }
        comparison
    }
}

impl Comparison<'_> {
    /// Trusts the recorded checksum, then the peers' majority, then ours.
    fn check_sums(&mut self) {
        let finished = || self.entries.iter().filter(|entry| entry.failure.is_none());
        let expected_at = |size: u64| {
            let votes: Vec<_> = finished().filter(|entry| entry.size == size).collect();
            let support = |sum: &u64| {
                let agreeing = || {
                    votes
                        .iter()
                        .filter(|entry| entry.samples[0].printed == *sum)
                };
                (
                    agreeing().filter(|entry| !entry.is_ours).count(),
                    agreeing().count(),
                )
            };
            let recorded = self
                .workload
                .checksum
                .filter(|_| size == self.workload.size);
            recorded.or(votes
                .iter()
                .map(|entry| entry.samples[0].printed)
                .max_by_key(support))
        };
        let expected: Vec<_> = self
            .entries
            .iter()
            .map(|entry| expected_at(entry.size))
            .collect();
        for (entry, expected) in self.entries.iter_mut().zip(expected) {
            if let Some(expected) = expected
                && let Some(wrong) = entry
                    .samples
                    .iter()
                    .find(|sample| sample.printed != expected)
            {
                entry
                    .failure
                    .get_or_insert(format!("checksum {}, not {expected}", wrong.printed));
            }
        }
    }

    /// The peer to beat, and its figure: the best, unless one is named.
    pub fn rival(&self, named: Option<&str>) -> Option<(&'static str, f64)> {
        let peers = self.entries.iter().filter(|entry| match named {
            Some(name) => entry.name == name,
            None => !entry.is_ours && !self.workload.floor.iter().any(|floor| floor == entry.name),
        });
        peers
            .filter_map(|entry| Some((entry.name, entry.figure?)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Above 1 is in our favour.
    pub fn speed_up(&self, ours: &str, against: Option<&str>) -> Option<f64> {
        let entry = self
            .entries
            .iter()
            .find(|entry| entry.is_ours && entry.name == ours)?;
        Some(self.rival(against)?.1 / entry.figure?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &'static str, size: u64, walls: &[f64], printed: u64) -> Entry {
        let samples = walls
            .iter()
            .map(|&wall_ms| Sample {
                wall_ms,
                cpu_ms: 0.0,
                peak_mb: 0.0,
                printed,
            })
            .collect();
        Entry {
            name,
            is_ours: ["zuri", "qn", "do"].contains(&name),
            size,
            samples,
            failure: None,
            figure: None,
        }
    }

    #[test]
    fn figures_are_net_medians_of_programs_that_agree() {
        let workload = Workload {
            name: "w".into(),
            folder: "w".into(),
            group: "g".into(),
            size: 1000,
            metric: Metric::Time,
            checksum: Some(9),
            shrink: Vec::new(),
            floor: vec!["go".into()],
        };
        let entries = vec![
            entry("zuri", 100, &[900.0, 52.0, 40.0], 7),
            entry("qn", 100, &[1.0], 8),
            entry("do", 100, &[1.0], 8),
            entry("go", 100, &[5.0], 7),
            entry("node", 10, &[40.0, 60.0], 3),
        ];
        let method = Method {
            runs: 3,
            scale: 0.1,
            time_limit: Duration::MAX,
            by_cpu: false,
        };
        let start_up = HashMap::from([("zuri", 2.0), ("node", 30.0)]);
        let judged = method.judge(
            Comparison {
                workload: &workload,
                size: 100,
                entries,
            },
            &start_up,
        );
        assert_eq!(judged.rival(None), Some(("node", 200.0)));
        assert_eq!(judged.speed_up("zuri", None), Some(4.0));
        assert_eq!(judged.speed_up("zuri", Some("go")), Some(0.1));
        assert_eq!(judged.speed_up("qn", None), None);
        assert_eq!(
            judged.entries[1].failure.as_deref(),
            Some("checksum 8, not 7")
        );
    }
}
