//! Keeps a program at work, and watches its memory and descriptors.
//!
//! For each line of input it sends the numbers below 200 along each of its routes, and prints what arrived.

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::{Check, Checked, Program, Running, client};

pub(super) const CHECKS: &[Check] = &[("soak", "a short soak stays flat", |program: &Program| {
    Soak {
        length: Duration::from_secs(2),
        load: 1.0,
    }
    .run(Path::new(program.binary), &program.path)
    .map(drop)
})];

const NUMBERS: usize = 200;
const FEWEST_ROUNDS: usize = 8;
/// On a busy machine a round is slow, and a pause in proportion would pass for a hang.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// For its first minute a program is still compiling, and its heaps are finding their size.
const WARM_UP: Duration = Duration::from_secs(60);
/// How many kilobytes it may gain in a run that is all warm-up, and in a longer one.
const SLACK: [usize; 2] = [32 << 10, 2 << 10];
/// A connection may be closing as they are counted.
const SPARE_DESCRIPTORS: usize = 4;

pub struct Soak {
    pub length: Duration,
    /// The share of the time that the program works.
    pub load: f64,
}

pub struct Summary {
    messages: usize,
    /// The medians in each quarter of the run.
    kilobytes: [usize; 4],
    descriptors: [usize; 4],
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Summary {
            messages,
            kilobytes,
            descriptors,
        } = self;
        write!(
            f,
            "{messages} messages arrived; by quarter, {kilobytes:?} kB and {descriptors:?} descriptors"
        )
    }
}

impl Soak {
    /// Fails if a message is lost or doubled, or if the last quarter of the run holds more than the second.
    pub fn run(&self, binary: &Path, script: &Path) -> Checked<Summary> {
        let mut command = Command::new(binary);
        let mut running = Running::start(
            command
                .arg(script)
                .stdin(Stdio::piped())
                .env("HERE", client::start()?),
        )?;
        let mut input = running.child.stdin.take().ok_or("it has no input")?;
        let (start, mut messages, mut samples) = (Instant::now(), 0, Vec::new());
        let whole = format!("{NUMBERS}:{}", (0..NUMBERS).sum::<usize>());
        while start.elapsed() < self.length || samples.len() < FEWEST_ROUNDS {
            let round = Instant::now();
            writeln!(input, "go")?;
            let line = running.line()?;
            if line.trim_end().split(' ').any(|route| route != whole) {
                drop(input);
                let (text, status) = running.finish()?;
                return Err(format!(
                    "round {} gave {line:?}, not {whole}\n{text}{status}",
                    samples.len()
                )
                .into());
            }
            running.watchdog.send(())?;
            messages += NUMBERS * line.split(' ').count();
            std::thread::sleep(
                round
                    .elapsed()
                    .mul_f64(1.0 / self.load - 1.0)
                    .min(LONGEST_PAUSE),
            );
            samples.push(running.usage()?);
        }
        drop(input);
        let (text, status) = running.finish()?;
        let (kilobytes, descriptors) = (medians(&samples, |it| it.0), medians(&samples, |it| it.1));
        let (summary, slack) = (
            Summary {
                messages,
                kilobytes,
                descriptors,
            },
            SLACK[usize::from(self.length >= 4 * WARM_UP)],
        );
        if !status.success() || !text.is_empty() {
            Err(format!("{text}{status}").into())
        } else if kilobytes[3] > kilobytes[1] + slack
            || descriptors[3] > descriptors[1] + SPARE_DESCRIPTORS
        {
            Err(format!("it grew: {summary}").into())
        } else {
            Ok(summary)
        }
    }
}

fn medians<T>(samples: &[T], measure: fn(&T) -> usize) -> [usize; 4] {
    [0, 1, 2, 3].map(|quarter| {
        let part = &samples[quarter * samples.len() / 4..(quarter + 1) * samples.len() / 4];
        let mut measures = Vec::from_iter(part.iter().map(measure));
        *measures.select_nth_unstable(part.len() / 2).1
    })
}
