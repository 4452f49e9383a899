use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use shared_child::SharedChild;
use shared_child::unix::SharedChildExt;

use super::output;
use crate::wake::{Latch, Outside};

/// How often a program whose file is open for writing is tried again. The pauses double from a millisecond.
const BUSY_RETRIES: u32 = 8;

/// A child process. It is reaped when it ends, whether or not anyone waits. Clones share it.
///
/// For its standard streams, give the command one end of a `std::io::pipe`, and `Stream::polled` the other.
#[derive(Clone)]
pub struct Process(Arc<Shared>);

struct Shared {
    child: SharedChild,
    status: Latch<io::Result<ExitStatus>>,
}

impl Process {
    /// Takes the command, so that our copies of the child's pipe ends are closed.
    pub fn spawn(mut command: Command) -> io::Result<Process> {
        output::flush();
        // The thread comes first, so that no program is started that nobody could reap.
        let (sender, started) = flume::bounded::<Arc<Shared>>(1);
        let reap = move || {
            started
                .recv()
                .map(|shared| shared.status.set(shared.child.wait()))
        };
        thread::Builder::new()
            .name("reaper".into())
            .stack_size(64 * 1024)
            .spawn(reap)?;
        let shared = Arc::new(Shared {
            child: start(&mut command)?,
            status: Latch::default(),
        });
        _ = sender.send(shared.clone());
        Ok(Process(shared))
    }

    pub fn id(&self) -> u32 {
        self.0.child.id()
    }

    pub fn has_ended(&self) -> bool {
        self.0.status.get().is_some()
    }

    pub async fn wait(&self) -> io::Result<ExitStatus> {
        let _outside = Outside::awaited();
        self.0
            .status
            .wait()
            .await
            .as_ref()
            .copied()
            .map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }

    /// Asks it to end, with `SIGTERM`. Like `kill`, this does nothing once it has been reaped.
    pub fn terminate(&self) -> io::Result<()> {
        self.0.child.send_signal(libc::SIGTERM)
    }

    pub fn signal(&self, signal: i32) -> io::Result<()> {
        self.0.child.send_signal(signal)
    }

    pub fn kill(&self) -> io::Result<()> {
        self.0.child.kill()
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
