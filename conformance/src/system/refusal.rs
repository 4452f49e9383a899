//! Makes a child's system calls fail, where no resource limit can. The limit on threads does not bind root.

use std::process::{Child, Command};

use libc::{EAGAIN, EDQUOT, ENOSYS, EPERM, SYS_clone, SYS_clone3, SYS_close, SYS_mprotect};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::Checked;

#[derive(Clone, Copy)]
pub enum Refusal {
    Threads,
    /// Of descriptors from 200 up.
    Closing,
    /// Making memory executable.
    Code,
}

impl Refusal {
    /// A filter binds only its own thread and what that starts, so it gets a thread of its own.
    pub fn spawn(self, command: &mut Command) -> Checked<Child> {
        let spawn = || self.apply().and_then(|()| Ok(command.spawn()?));
        std::thread::scope(|scope| scope.spawn(spawn).join()).map_err(|_| "the filter panicked")?
    }

    fn apply(self) -> Checked {
        let has = |flag: i32| (SeccompCmpOp::MaskedEq(flag as u64), flag as u64);
        match self {
            // A filter cannot read `clone3`'s flags. Without that call, the C library uses `clone`.
            Refusal::Threads => fail(SYS_clone3, 0, (SeccompCmpOp::Ge, 0), ENOSYS)
                .and_then(|()| fail(SYS_clone, 0, has(libc::CLONE_THREAD), EAGAIN)),
            Refusal::Closing => fail(SYS_close, 0, (SeccompCmpOp::Ge, 200), EDQUOT),
            Refusal::Code => fail(SYS_mprotect, 2, has(libc::PROT_EXEC), EPERM),
        }
    }
}

/// Has a call fail whenever one of its arguments passes a test.
fn fail(call: i64, argument: u8, (test, operand): (SeccompCmpOp, u64), error: i32) -> Checked {
    let rule = SeccompRule::new(vec![SeccompCondition::new(
        argument,
        SeccompCmpArgLen::Dword,
        test,
        operand,
    )?])?;
    let (failure, machine) = (
        SeccompAction::Errno(error as u32),
        std::env::consts::ARCH.try_into()?,
    );
    let filter = SeccompFilter::new(
        [(call, vec![rule])].into(),
        SeccompAction::Allow,
        failure,
        machine,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
