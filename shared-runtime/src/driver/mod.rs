//! Running programs: from a command line, at a REPL, or inside a Rust program.

mod check;
mod colour;
mod command;
mod debugging;
mod doc;
mod engine;
mod error;
mod explore;
mod interactive;
mod repl;
mod session;

use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

pub use colour::complain;
pub use command::{FrontEnd, Script, main};
use debugging::Debugging;
pub use engine::{Engine, is_embedded};
pub use error::Error;
pub use interactive::Interactive;
pub use repl::is_repl;

use crate::code::{self, Captured, Lambda};
use crate::heap::Routine;
use crate::inspect::{self, trace};
use crate::io::stop::{self, Request};
use crate::io::{output, signal};
use crate::isolate::{self, Dialect, ParentLink, Report, Work, admission};
use crate::link::{LinkPolicy, pass_up_stall};
use crate::pool;
use crate::source::parse::on_compiler_stack;
use crate::source::{Diagnostic, Source};
use crate::task::{Ending, Notice};
use crate::vm::{Cause, Outcome, Vm, Vocabulary, link};

const DEADLOCK: &str = "deadlock: every task is parked with no I/O in flight (e.g. a receive with no sender, or a join cycle); \
    the program cannot make progress\n";
/// `EX_SOFTWARE`: the fault is ours, not the program's.
const PANIC_STATUS: i32 = 70;

static WORDS: OnceLock<Vocabulary> = OnceLock::new();
static LIST_BYTECODE: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("BRAID_BYTECODE").is_some_and(|v| v != "0"));

/// Prints a complaint, and exits with status 1.
pub fn fail(message: &str) -> ! {
    complain(message);
    output::exit(1)
}

/// Reads a source file. An error is worded for the user.
pub fn read(path: &Path) -> Result<Arc<Source>, String> {
    Source::read(path).map_err(|error| format!("error: cannot read {}: {error}", path.display()))
}

/// Runs a front end's parser and lowering, and the back end, on a stack that is large enough for them.
/// An error is rendered with its place and an excerpt.
pub fn compile(
    source: &Arc<Source>,
    lower: impl FnOnce() -> Result<Lambda, Diagnostic>,
) -> Result<&'static Routine, String> {
    compile_within(source, || Ok((lower()?, Vec::new())))
}

/// Likewise for a function that captures these variables.
pub fn compile_within(
    source: &Arc<Source>,
    lower: impl FnOnce() -> Result<(Lambda, Vec<Captured>), Diagnostic>,
) -> Result<&'static Routine, String> {
    let compiled = on_compiler_stack(|| {
        let (lambda, outer) = lower()?;
        let function = code::compile_within(&lambda, source, &outer)?;
        if *LIST_BYTECODE {
            output::print_error(function.to_string());
        }
        Ok(link(function))
    });
    match compiled {
        Ok(compiled) => compiled.map_err(|diagnostic: Diagnostic| diagnostic.render(source)),
        Err(error) => Err(format!("error: cannot compile {}: {error}", source.name())),
    }
}

/// Runs the main program, and exits when it ends. `start` is like a native, and usually makes a tail call.
pub fn run(
    dialect: &'static Dialect,
    start: impl FnOnce(&mut Vm) -> Outcome + Send + 'static,
) -> ! {
    take_over_process(dialect);
    run_main(
        dialect,
        Box::new(Program {
            dialect,
            start: Some(start),
        }),
    )
}

/// Runs a child process's work, reports to its parent, and exits.
pub fn serve_parent(
    dialect: &'static Dialect,
    policy: &'static dyn LinkPolicy,
    parent: ParentLink,
    work: Box<dyn Work>,
) -> ! {
    Debugging::default().apply();
    let child = Child {
        parent: Some(parent),
        policy,
        work,
    };
    take_over_process(dialect);
    stop::on_signals_wait_for_parent();
    isolate::unblock_stopping_signals();
    run_main(dialect, Box::new(child))
}

fn run_main(dialect: &'static Dialect, work: Box<dyn Work>) -> ! {
    enable_compiler().unwrap_or_else(|complaint| fail(&format!("error: {complaint}")));
    pool::run(isolate::main_job(dialect, work, Arc::default()), || {
        if !admission::relieve()
            && let Some(listing) = inspect::explain_stall(*WORDS.wait()).and_then(pass_up_stall)
        {
            complain(&format!("{DEADLOCK}{listing}"));
            match stop::requested() {
                Some(request @ Request::Exit(_)) => stop::end_process(request),
                _ => output::exit(1),
            }
        }
    })
}

fn enable_compiler() -> Result<(), String> {
    // Compiled code has other safepoints, and is ready at no fixed time, so a seed would not repeat.
    #[cfg(feature = "jit")]
    if pool::chance().is_none() {
        crate::jit::enable(&std::env::var_os("BRAID_JIT").unwrap_or_default())?;
    }
    Ok(())
}

/// Decides what panics, signals and exits do, which only a command may.
fn take_over_process(dialect: &'static Dialect) {
    // Otherwise a panic would end one thread, and leave the others waiting for it.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        output::try_flush();
        report(panic);
        stop::release_system(stop::Exit::WithStatus);
        std::process::exit(PANIC_STATUS);
    }));
    let words = *WORDS.get_or_init(|| dialect.language.vocabulary());
    output::on_last_words(release_process);
    signal::install(move |_| inspect::dump(words))
        .unwrap_or_else(|error| fail(&format!("error: cannot catch signals: {error}")));
}

/// The part of step 3 of [stopping](stop) that may print, and so comes before output is flushed. It may run on any
/// thread. Workers' processes need no ending, as each exits when its parent has.
fn release_process() {
    isolate::shut_down_parent_link(None);
    repl::leave_editor();
    Notice::print_all();
    trace::finish();
}

struct Program<F> {
    dialect: &'static Dialect,
    start: Option<F>,
}

impl<F: FnOnce(&mut Vm) -> Outcome + Send> Work for Program<F> {
    fn start(&mut self, vm: &mut Vm) -> Outcome {
        vm.receive_stop_requests();
        if self.dialect.manners.unwinds_on_signal {
            let language = self.dialect.language;
            stop::on_signals(|signal| language.status_after_signal(signal));
        }
        self.start.take().expect("a program starts once")(vm)
    }

    fn finish(self: Box<Self>, vm: &mut Vm, ending: Ending) -> Report {
        if let Err(record) = ending {
            if let Cause::Exit(status) = vm[record].cause {
                output::exit(status);
            }
            if !stop::is_stopping() {
                fail(&vm.report(record));
            }
            if vm.is_failure(record) {
                complain(&vm.report(record));
            }
        }
        match stop::requested() {
            Some(request) => stop::end_process(request),
            None => output::exit(0),
        }
    }
}

struct Child {
    parent: Option<ParentLink>,
    policy: &'static dyn LinkPolicy,
    work: Box<dyn Work>,
}

impl Work for Child {
    fn start(&mut self, vm: &mut Vm) -> Outcome {
        if let Some(parent) = self.parent.take() {
            parent.start(self.policy);
        }
        self.work.start(vm)
    }

    fn finish(self: Box<Self>, vm: &mut Vm, ending: Ending) -> Report {
        let report = self.work.finish(vm, ending);
        // This withdraws what its tasks were waiting for, and tells its callers.
        vm.end_tasks();
        vm.end_links();
        isolate::shut_down_parent_link(Some(report));
        output::exit(0)
    }
}
