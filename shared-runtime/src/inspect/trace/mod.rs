//! Turns the runtime's events into a Chrome trace. An isolate is shown as a process, and a task as a thread.

mod file;

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;
use std::{fmt, io, thread};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::listing::{activity, task_name};
use crate::pool::Time;
use crate::task::{Doing, Task};
use crate::vm::probe::{self, Event};
use crate::vm::{Place, Vm};
use file::TraceFile;

const FLUSH_EVERY: Duration = Duration::from_millis(100);
/// In place of a task's number.
const COLLECTOR: u32 = u32::MAX;

static TRACER: OnceLock<Mutex<Tracer>> = OnceLock::new();

thread_local! {
    /// The number of the isolate that this thread is running. It is set at each step, so an isolate may move.
    static ISOLATE: Cell<Option<u32>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Track {
    isolate: u32,
    task: u32,
}

/// A time on a track.
#[derive(Clone, Copy)]
struct Point(Track, Duration);

/// The members that place an event. Viewers keep the id zero for the kernel.
impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Point(Track { isolate, task }, time) = *self;
        write!(
            f,
            r#""pid":{},"tid":{},"ts":{}"#,
            isolate + 1,
            task.wrapping_add(2),
            Micros(time)
        )
    }
}

struct Micros(Duration);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}.{:03}",
            self.0.as_micros(),
            self.0.subsec_nanos() % 1000
        )
    }
}

/// A span that has not ended.
struct Span {
    name: String,
    start: Duration,
    at: Option<Place>,
    /// The send of a message that was handed to the task during this span.
    arrival: Option<Point>,
}

struct Isolate {
    title: String,
    running: Option<u32>,
    has_collected: bool,
}

struct Tracer {
    file: TraceFile,
    start: Time,
    isolates: HashMap<u32, Isolate>,
    spans: BTreeMap<Track, Span>,
    /// For each queue, where its messages were sent. `None` is from another process.
    queues: HashMap<usize, VecDeque<Option<Point>>>,
    arrows: u64,
}

pub fn start(path: &Path) -> io::Result<()> {
    let (file, start) = (TraceFile::create(path)?, Time::now());
    let (isolates, spans, queues) = Default::default();
    let tracer = TRACER.get_or_init(|| {
        Mutex::new(Tracer {
            file,
            start,
            isolates,
            spans,
            queues,
            arrows: 0,
        })
    });
    probe::listen(|event| TRACER.wait().lock().record(event));
    let flush = || loop {
        thread::sleep(FLUSH_EVERY);
        tracer.lock().file.flush();
    };
    thread::Builder::new()
        .name("trace".into())
        .spawn(flush)
        .map(drop)
}

/// Ends every span, for a process that is ending.
pub fn finish() {
    if let Some(mut tracer) = TRACER.get().map(Mutex::lock) {
        while let Some(&track) = tracer.spans.keys().next() {
            tracer.end_span(track);
        }
        tracer.file.close();
    }
}

impl Tracer {
    fn record(&mut self, event: Event) {
        let isolate = ISOLATE.get().unwrap_or_default();
        let running = ISOLATE
            .get()
            .and_then(|_| self.isolates.get(&isolate)?.running);
        let here = running.map(|task| self.now(Track { isolate, task }));
        match event {
            Event::Entered(vm) => self.enter(vm),
            Event::Resumed(vm, task) => {
                let number = vm.get::<Task>(task).map_or(0, Task::number);
                if running != Some(number) {
                    here.into_iter()
                        .for_each(|Point(track, _)| self.change(track, Doing::Ready, None, vm));
                    self.resume(
                        Track {
                            isolate,
                            task: number,
                        },
                        vm,
                    );
                }
            }
            Event::Parked(vm) => {
                let task = vm.current_task();
                self.change(
                    Track {
                        isolate,
                        task: vm[task].number(),
                    },
                    vm.doing(task),
                    vm.place(),
                    vm,
                );
                self.set_running(isolate, None);
            }
            Event::Ended => {
                here.into_iter()
                    .for_each(|Point(track, _)| self.end_span(track));
                self.set_running(isolate, None);
            }
            Event::Collecting => self.collect(Track {
                isolate,
                task: COLLECTOR,
            }),
            Event::Collected => self.end_span(Track {
                isolate,
                task: COLLECTOR,
            }),
            Event::Queued {
                queue,
                was_empty,
                waiting,
            } => {
                let blocked = waiting.map(|task| Track { isolate, task });
                let sent = blocked
                    .and_then(|track| Some(Point(track, self.spans.get(&track)?.start)))
                    .or(here);
                let sends = self.queues.entry(queue).or_default();
                // An earlier queue at this address may have been dropped with messages in it.
                if was_empty {
                    sends.clear();
                }
                sends.push_back(sent);
            }
            Event::Taken { queue } => {
                let mut sends = self.queues.remove(&queue).unwrap_or_default();
                self.draw_arrow(sends.pop_front().flatten(), here);
                self.queues
                    .extend((!sends.is_empty()).then_some((queue, sends)));
            }
            Event::Handed { to: task } => {
                self.spans
                    .entry(Track { isolate, task })
                    .and_modify(|span| span.arrival = here);
            }
        }
    }

    fn now(&self, track: Track) -> Point {
        Point(track, Time::now().since(self.start))
    }

    fn name(&mut self, track: Track, kind: &str, name: &str) {
        let (point, name) = (Point(track, Duration::ZERO), Json::from(name));
        self.file.add(format_args!(
            r#""ph":"M","name":"{kind}_name",{point},"args":{{"name":{name}}}"#
        ));
    }

    /// An isolate may be given another name while it runs.
    fn enter(&mut self, vm: &mut Vm) {
        let (identity, noun) = (vm.identity(), vm.language().vocabulary().isolate);
        let title = if identity.number == 0 {
            "main program".into()
        } else {
            identity.title(noun)
        };
        ISOLATE.set(Some(identity.number));
        let blank = Isolate {
            title: String::new(),
            running: None,
            has_collected: false,
        };
        let known = &mut self.isolates.entry(identity.number).or_insert(blank).title;
        if std::mem::replace(known, title.clone()) != title {
            self.name(
                Track {
                    isolate: identity.number,
                    task: 0,
                },
                "process",
                &title,
            );
        }
    }

    fn set_running(&mut self, isolate: u32, task: Option<u32>) {
        self.isolates
            .entry(isolate)
            .and_modify(|isolate| isolate.running = task);
    }

    fn resume(&mut self, track: Track, vm: &mut Vm) {
        match self.spans.get(&track) {
            Some(span) => self.draw_arrow(span.arrival, Some(self.now(track))),
            None => self.name(
                track,
                "thread",
                &task_name(&vm.identity(), track.task, vm.language().vocabulary()),
            ),
        }
        self.change(track, Doing::Running, None, vm);
        self.set_running(track.isolate, Some(track.task));
    }

    fn collect(&mut self, track: Track) {
        let isolate = self.isolates.get_mut(&track.isolate);
        if isolate.is_some_and(|isolate| !std::mem::replace(&mut isolate.has_collected, true)) {
            self.name(track, "thread", "collector");
        }
        self.begin_span(track, "collecting".into(), None);
    }

    fn change(&mut self, track: Track, doing: Doing, at: Option<Place>, vm: &Vm) {
        self.end_span(track);
        self.begin_span(track, activity(doing, vm.language().vocabulary()), at);
    }

    fn begin_span(&mut self, track: Track, name: String, at: Option<Place>) {
        self.spans.insert(
            track,
            Span {
                name,
                start: self.now(track).1,
                at,
                arrival: None,
            },
        );
    }

    fn end_span(&mut self, track: Track) {
        let Some(Span {
            name, start, at, ..
        }) = self.spans.remove(&track)
        else {
            return;
        };
        let (point, length) = (
            Point(track, start),
            Micros(self.now(track).1.saturating_sub(start)),
        );
        let args = at.map_or(String::new(), |at| {
            format!(r#","args":{{"at":{}}}"#, Json::from(at.to_string()))
        });
        self.file.add(format_args!(
            r#""ph":"X","name":"{name}",{point},"dur":{length}{args}"#
        ));
    }

    fn draw_arrow(&mut self, from: Option<Point>, to: Option<Point>) {
        let Some((from, to)) = from.zip(to) else {
            return;
        };
        self.arrows += 1;
        for (phase, point) in [(r#""s""#, from), (r#""f","bp":"e""#, to)] {
            let id = self.arrows;
            self.file.add(format_args!(
                r#""ph":{phase},"name":"message","cat":"message","id":{id},{point}"#
            ));
        }
    }
}
