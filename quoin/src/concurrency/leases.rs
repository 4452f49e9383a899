//! A far Channel or block is lent by the isolate that owns it. Once the borrower's collector has freed the lease, the
//! loan can be ended.

use std::sync::Arc;

use parking_lot::Mutex;
use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::object;
use shared_runtime::vm::{Native, Outcome, Vm};

use crate::library::Arguments;

pub static PRIMITIVES: &[Native] = &[
    Native::new("newLedger", 0, |vm, _| {
        Ok(vm.alloc(ClassId::INTERNAL, Ledger::default()).value())
    }),
    Native::new("ledger:lease:", 2, |vm, args| {
        let (ledger, loan) = (
            ledger(vm, args).map(|ledger| vm[ledger].clone())?,
            args.integer(vm, 1)?,
        );
        Ok(vm
            .alloc(
                ClassId::INTERNAL,
                Lease {
                    loan,
                    ledger: Some(ledger),
                },
            )
            .value())
    }),
    Native::new("lapsedIn:", 1, |vm, args| {
        let loans = ledger(vm, args).map(|ledger| std::mem::take(&mut *vm[ledger].0.lock()))?;
        let loans = loans.into_iter().map(|loan| vm.integer(loan)).collect();
        Ok(vm.list(loans).value())
    }),
    Native::new("loanOf:", 1, loan_of),
    Native::new("loanForGood:", 1, |vm, args| {
        let lease = lease(vm, args)?;
        vm.edit(lease).ledger = None;
        loan_of(vm, args)
    }),
];

/// The loans whose leases have been freed.
#[derive(Clone, Default)]
struct Ledger(Arc<Mutex<Vec<i64>>>);

struct Lease {
    loan: i64,
    /// `None` if the loan is never to end.
    ledger: Option<Ledger>,
}

object!(Ledger);
object!(Lease);

impl Drop for Lease {
    fn drop(&mut self) {
        self.ledger
            .iter()
            .for_each(|ledger| ledger.0.lock().push(self.loan));
    }
}

fn loan_of(vm: &mut Vm, args: &[Value]) -> Outcome {
    let loan = lease(vm, args).map(|lease| vm[lease].loan)?;
    Ok(vm.integer(loan))
}

fn ledger(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Ledger>> {
    args.object(vm, 0, "a ledger")
}

fn lease(vm: &mut Vm, args: &[Value]) -> Outcome<Gc<Lease>> {
    args.object(vm, 0, "a lease")
}
