//! The wait graph of all the isolates, and its wording.

use std::fmt;

use foldhash::HashMap;

use super::cycles;
use crate::isolate::roster::Identity;
use crate::task::{Awaited, Doing, TaskView};
use crate::vm::{Place, Vocabulary};

const MOST_CYCLES: usize = 10;
/// A longer list of names is cut short.
const MOST_NAMES: usize = 8;

/// What one isolate says of itself.
pub struct Account {
    pub identity: Identity,
    pub tasks: Vec<TaskView>,
    /// The addresses of the wakers that wait for it to end.
    pub joiners: Vec<usize>,
}

pub struct Listing {
    words: Vocabulary,
    isolates: Vec<Identity>,
    /// Each with the index of its isolate.
    tasks: Vec<(usize, TaskView)>,
    /// For each task, the indexes of those that must end first.
    edges: Vec<Vec<usize>>,
}

/// Tasks for which all this is the same share a line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Likeness<'a> {
    /// Whether it stands for its isolate, and if so the name of that.
    isolate: Option<Option<&'a str>>,
    doing: Doing,
    at: Option<Place>,
    spawned: Option<Place>,
}

/// What a task is doing, in a few words that name no other task.
pub fn activity(doing: Doing, words: Vocabulary) -> String {
    match doing {
        Doing::Running => "running".into(),
        Doing::Ready => "ready to run".into(),
        Doing::Waiting(Awaited::Outside) => "waiting for input or output".into(),
        Doing::Waiting(Awaited::Receive) => "waiting to receive from a channel".into(),
        Doing::Waiting(Awaited::Send) => "waiting to send on a channel".into(),
        Doing::Waiting(Awaited::Select) => "waiting to select from channels".into(),
        Doing::Waiting(Awaited::Reply) => {
            format!("waiting for another {} to answer a call", words.isolate)
        }
        Doing::Waiting(Awaited::Call) => "serving calls".into(),
        Doing::Waiting(Awaited::Timer) => "sleeping".into(),
        Doing::Waiting(Awaited::Task) => format!("waiting to join another {}", words.task),
        Doing::Waiting(Awaited::Children) => format!("waiting for child {}s", words.task),
        Doing::Waiting(Awaited::Isolate) => format!("waiting to join another {}", words.isolate),
    }
}

/// An isolate's main task goes by the isolate's name.
pub fn task_name(isolate: &Identity, task: u32, words: Vocabulary) -> String {
    match (isolate.number, task) {
        (0, 0) => format!("main {}", words.task),
        (0, _) => format!("{} {task}", words.task),
        (_, 0) => isolate.title(words.isolate),
        _ => format!("{} {task} of {}", words.task, isolate.title(words.isolate)),
    }
}

impl Listing {
    pub fn new(accounts: Vec<Account>, words: Vocabulary) -> Listing {
        let (mut isolates, mut tasks, mut joined) =
            (Vec::new(), Vec::new(), HashMap::<_, Vec<_>>::default());
        for (isolate, account) in accounts.into_iter().enumerate() {
            account
                .joiners
                .into_iter()
                .for_each(|waker| joined.entry(waker).or_default().push((isolate, 0)));
            tasks.extend(account.tasks.into_iter().map(|task| (isolate, task)));
            isolates.push(account.identity);
        }
        let index_of = |key| {
            tasks
                .binary_search_by_key(&key, |(isolate, task)| (*isolate, task.number))
                .ok()
        };
        let edges = tasks.iter().map(|(isolate, task)| {
            let abroad = task
                .waker
                .and_then(|waker| joined.get(&waker))
                .into_iter()
                .flatten()
                .copied();
            task.awaits
                .iter()
                .map(|&number| (*isolate, number))
                .chain(abroad)
                .filter_map(index_of)
                .collect()
        });
        Listing {
            edges: edges.collect(),
            words,
            isolates,
            tasks,
        }
    }

    fn name(&self, index: usize) -> String {
        let (isolate, task) = &self.tasks[index];
        task_name(&self.isolates[*isolate], task.number, self.words)
    }

    fn names(&self, indexes: &[usize], between: &str) -> String {
        let mut names: Vec<_> = indexes
            .iter()
            .take(MOST_NAMES)
            .map(|&index| self.name(index))
            .collect();
        if indexes.len() > MOST_NAMES {
            names.push(format!("{} more", indexes.len() - MOST_NAMES));
        }
        names.join(between)
    }

    fn likeness(&self, index: usize) -> Likeness<'_> {
        let (
            isolate,
            TaskView {
                number,
                doing,
                at,
                spawned,
                ..
            },
        ) = self.tasks[index];
        let origin = Some(&self.isolates[isolate].origin).filter(|_| number == 0);
        let spawned = origin.map_or(spawned, |origin| origin.spawned);
        Likeness {
            isolate: origin.map(|origin| origin.name.as_deref()),
            doing,
            at,
            spawned,
        }
    }

    /// The indexes of the tasks that share each line.
    fn lines(&self) -> Vec<Vec<usize>> {
        let (mut lines, mut known) = (Vec::<Vec<usize>>::new(), HashMap::default());
        for index in 0..self.tasks.len() {
            let line = *known.entry(self.likeness(index)).or_insert(lines.len());
            lines.resize(lines.len().max(line + 1), Vec::new());
            lines[line].push(index);
        }
        lines
    }

    fn write_line(&self, f: &mut fmt::Formatter<'_>, alike: &[usize]) -> fmt::Result {
        let (
            Likeness {
                isolate,
                doing,
                at,
                spawned,
            },
            targets,
        ) = (self.likeness(alike[0]), &self.edges[alike[0]]);
        match (alike.len(), isolate) {
            (1, _) => write!(f, "  {} is ", self.name(alike[0]))?,
            (count, None) => write!(f, "  {count} {}s are ", self.words.task)?,
            (count, Some(None)) => write!(f, "  {count} {}s are ", self.words.isolate)?,
            (count, Some(Some(name))) => {
                write!(f, "  {count} {}s called '{name}' are ", self.words.isolate)?
            }
        }
        if targets.is_empty() || alike.iter().any(|&index| self.edges[index] != *targets) {
            f.write_str(&activity(doing, self.words))?;
        } else {
            let verb = if doing == Doing::Waiting(Awaited::Children) {
                "for"
            } else {
                "to join"
            };
            write!(f, "waiting {verb} {}", self.names(targets, ", "))?;
        }
        at.into_iter()
            .try_for_each(|place| write!(f, " at {place}"))?;
        spawned
            .into_iter()
            .try_for_each(|place| write!(f, ", spawned at {place}"))?;
        writeln!(f)
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines()
            .iter()
            .try_for_each(|alike| self.write_line(f, alike))?;
        cycles::find(&self.edges, MOST_CYCLES)
            .iter()
            .try_for_each(|cycle| {
                writeln!(
                    f,
                    "  cycle: {} -> {}",
                    self.names(cycle, " -> "),
                    self.name(cycle[0])
                )
            })
    }
}
