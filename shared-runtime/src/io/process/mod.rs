//! Child processes. Every program that a script runs, and every process worker, is started, signalled and reaped here.

mod descendants;
pub(super) mod inheritance;
pub(super) mod supervisor;

use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use rustix::io::Errno;
use rustix::process::{Pid, Signal};
use shared_child::SharedChild;
use shared_child::unix::SharedChildExt;

use self::descendants::Descendants;
use super::blocking::blocking_indefinitely;
use super::{output, platform};
use crate::wake::{Latch, Outside};

/// How often a program whose file is open for writing is tried again. The pauses double from a millisecond.
const BUSY_RETRIES: u32 = 8;

/// How to end a child that is still running.
#[derive(Clone, Copy)]
pub struct Termination {
    pub signal: i32,
    /// How long it then has to end by itself.
    pub grace: Duration,
    /// Whether it is killed after that. If not, it is left running.
    pub force: bool,
}

impl Termination {
    pub const KILL: Termination = Termination {
        signal: libc::SIGKILL,
        grace: Duration::ZERO,
        force: true,
    };
    /// Sends `SIGTERM`, and leaves the child to take as long as it needs.
    pub const REQUEST: Termination = Termination {
        signal: libc::SIGTERM,
        grace: Duration::ZERO,
        force: false,
    };
}

/// What becomes of a child that is still running when this process ends.
#[derive(Clone, Copy)]
pub enum AtExit {
    Leave,
    End(Termination),
    /// It is ended only if this process dies of a signal.
    EndAfterSignal(Termination),
}

/// The process group that a child runs in.
#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    /// It can use the terminal, and a Ctrl-C reaches it too.
    Ours,
    /// It is signalled together with the programs that it starts. It cannot open the terminal.
    Own,
}

/// A child process. It is reaped when it ends, whether or not anyone waits. Clones share it.
#[derive(Clone)]
pub struct Process(Arc<Shared>);

struct Shared {
    child: SharedChild,
    group: Group,
    status: Latch<io::Result<ExitStatus>>,
}

impl Process {
    /// Takes the command, so that our copies of the child's pipe ends are closed.
    ///
    /// A child with its own group stays supervised after it has ended, until `end` or `detach` is called.
    pub fn spawn(mut command: Command, group: Group, at_exit: AtExit) -> io::Result<Process> {
        output::flush();
        inheritance::keep_exit_statuses();
        inheritance::restore_for(&mut command);
        if group == Group::Own {
            inheritance::give_own_group(&mut command);
        }
        // The thread comes first, so that no program is started that nobody could reap.
        let (sender, started) = flume::bounded::<Process>(1);
        thread::Builder::new()
            .name("reaper".into())
            .stack_size(64 * 1024)
            .spawn(move || started.recv().map(Process::reap))?;
        let process = supervisor::start(at_exit, || {
            Ok(Process(Arc::new(Shared {
                child: start(&mut command)?,
                group,
                status: Latch::default(),
            })))
        })?;
        _ = sender.send(process.clone());
        Ok(process)
    }

    fn reap(self) {
        let status = self.0.child.wait();
        if self.0.group == Group::Ours {
            self.detach();
        }
        supervisor::unless_exiting(|| self.0.status.set(status));
    }

    pub fn id(&self) -> u32 {
        self.0.child.id()
    }

    pub fn has_ended(&self) -> bool {
        self.0.status.get().is_some()
    }

    pub async fn wait(&self) -> io::Result<ExitStatus> {
        let _outside = Outside::awaited();
        match self.0.status.wait().await {
            Ok(status) => Ok(*status),
            Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
        }
    }

    /// Signals the child, or its whole group if it has its own. It does nothing once they have ended.
    pub fn signal(&self, number: i32) -> io::Result<()> {
        let Some(group) = self.own_group() else {
            return self.0.child.send_signal(number);
        };
        let signal = Signal::from_named_raw(number).ok_or(Errno::INVAL)?;
        match rustix::process::kill_process_group(group, signal) {
            Ok(()) | Err(Errno::SRCH) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Sends it `SIGTERM`.
    pub fn terminate(&self) -> io::Result<()> {
        self.signal(libc::SIGTERM)
    }

    /// Sends `SIGKILL` to it and to the programs that it has started, which it is given no chance to end.
    pub fn kill(&self) -> io::Result<()> {
        let descendants = self.descendants();
        self.signal(libc::SIGKILL)?;
        descendants.signal(libc::SIGKILL);
        Ok(())
    }

    /// The programs that it has started, unless signalling its own group reaches them. Once it ends, they are lost.
    fn descendants(&self) -> Descendants {
        if self.0.group == Group::Own || !self.is_running() {
            return Descendants::default();
        }
        Descendants::of(self.id())
    }

    /// Lets it, and whatever is left of its group, outlive this process.
    pub fn detach(&self) {
        supervisor::forget(self);
    }

    /// Signals it, and waits for it and the rest of its group to end, as `how` says.
    pub async fn end(&self, how: Termination) -> io::Result<()> {
        let process = self.clone();
        blocking_indefinitely(move || {
            supervisor::terminate(&[(process.clone(), how)]);
            process.detach();
            Ok(())
        })
        .await
    }

    fn own_group(&self) -> Option<Pid> {
        match self.0.group {
            Group::Ours => None,
            Group::Own => Pid::from_raw(self.id().cast_signed()),
        }
    }

    /// Whether the child, or any member of a group of its own, has yet to end.
    fn is_running(&self) -> bool {
        if matches!(self.0.child.try_wait(), Ok(None)) {
            return true;
        }
        let Some(group) = self.own_group() else {
            return false;
        };
        // A member that has ended still takes signals until it is reaped, which in a container may be never.
        rustix::process::test_kill_process_group(group).is_ok()
            && platform::has_running_member(self.id()).unwrap_or(true)
    }
}

fn start(command: &mut Command) -> io::Result<SharedChild> {
    let mut retries = 0;
    loop {
        match SharedChild::spawn(command) {
            // A child that another thread is starting briefly holds every descriptor that we had open, so a file
            // that we have just closed may still count as being written.
            Err(error)
                if error.kind() == io::ErrorKind::ExecutableFileBusy && retries < BUSY_RETRIES =>
            {
                thread::sleep(Duration::from_millis(1 << retries));
                retries += 1;
            }
            Err(error) => return Err(name_bad_folder(command, error)),
            child => return child,
        }
    }
}

/// The system gives the same error for a missing working directory as for a missing program.
fn name_bad_folder(command: &Command, error: io::Error) -> io::Error {
    match command.get_current_dir() {
        Some(folder) if !folder.join(".").is_dir() => {
            let message = format!("the working directory {}: {error}", folder.display());
            io::Error::new(error.kind(), message)
        }
        _ => error,
    }
}
