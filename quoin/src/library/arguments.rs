//! Reading a native's arguments, with the error that Quoin gives for each wrong kind.

use shared_runtime::heap::{Gc, List, Object, Value};
use shared_runtime::vm::{Flow, Outcome, Vm};

use super::errors::raise;
use super::{classes, id, numbers};

pub trait Arguments {
    /// The `TypeError` for an argument that is not what was `wanted`.
    fn expected(&self, vm: &mut Vm, index: usize, wanted: &str) -> Flow;

    fn text(&self, vm: &mut Vm, index: usize) -> Outcome<&str>;

    fn integer(&self, vm: &mut Vm, index: usize) -> Outcome<i64>;

    /// An Integer, with negative ones as zero.
    fn size(&self, vm: &mut Vm, index: usize) -> Outcome<usize> {
        Ok(usize::try_from(self.integer(vm, index)?).unwrap_or(0))
    }

    fn boolean(&self, vm: &mut Vm, index: usize) -> Outcome<bool>;

    fn number(&self, vm: &mut Vm, index: usize) -> Outcome<f64>;

    fn object<T: Object>(&self, vm: &mut Vm, index: usize, wanted: &str) -> Outcome<Gc<T>>;

    fn list(&self, vm: &mut Vm, index: usize) -> Outcome<Gc<List>> {
        self.object(vm, index, "List")
    }
}

impl Arguments for [Value] {
    #[cold]
    fn expected(&self, vm: &mut Vm, index: usize, wanted: &str) -> Flow {
        let found = classes::name_of(vm, self[index]);
        raise(
            vm,
            id::TYPE_ERROR,
            format!("expected {wanted}, got {found}"),
        )
    }

    #[inline]
    fn text(&self, vm: &mut Vm, index: usize) -> Outcome<&str> {
        self[index]
            .as_str()
            .ok_or_else(|| self.expected(vm, index, "String"))
    }

    #[inline]
    fn integer(&self, vm: &mut Vm, index: usize) -> Outcome<i64> {
        numbers::as_integer(vm, self[index]).ok_or_else(|| self.expected(vm, index, "Integer"))
    }

    fn boolean(&self, vm: &mut Vm, index: usize) -> Outcome<bool> {
        self[index]
            .as_bool()
            .ok_or_else(|| self.expected(vm, index, "Boolean"))
    }

    #[inline]
    fn number(&self, vm: &mut Vm, index: usize) -> Outcome<f64> {
        numbers::as_double(vm, self[index])
            .ok_or_else(|| self.expected(vm, index, "Integer or Double"))
    }

    #[inline]
    fn object<T: Object>(&self, vm: &mut Vm, index: usize, wanted: &str) -> Outcome<Gc<T>> {
        self[index]
            .cast()
            .ok_or_else(|| self.expected(vm, index, wanted))
    }
}
