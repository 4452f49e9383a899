//! Resources that move between isolates: the receiver owns one, and the sender can no longer use it.

use std::sync::Arc;

use parking_lot::Mutex;
use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, Object, Trace, Tracer};
use shared_runtime::lane::Traveller;
use shared_runtime::vm::{Outcome, Vm};

use crate::library::error::{ERROR, ISOLATE_ERROR, Raise};

/// Clones of one share the system's resource.
pub trait Resource: Clone + Send + 'static {
    /// What errors call it.
    const NAME: &str;
    const CLASS: ClassId;
}

/// Empty once the resource has moved away. It is shared only with a move that is under way.
pub struct Owned<T>(Arc<Mutex<Option<T>>>);

impl<T: Resource> Trace for Owned<T> {
    fn trace(&self, _: &mut Tracer) {}
}

impl<T: Resource> Object for Owned<T> {}

impl<T: Resource> Owned<T> {
    pub fn alloc(vm: &mut Vm, resource: T) -> Gc<Owned<T>> {
        vm.alloc(T::CLASS, Owned(Arc::new(Mutex::new(Some(resource)))))
    }

    /// Raises if it has moved away.
    pub fn get(vm: &mut Vm, owned: Gc<Owned<T>>) -> Outcome<T> {
        let resource = vm[owned].0.lock().clone();
        resource.ok_or_else(|| {
            vm.raise(
                ERROR,
                format!("the {} was moved to another isolate", T::NAME),
            )
        })
    }

    pub fn traveller(&self) -> Box<dyn Traveller> {
        Box::new(Moving {
            from: self.0.clone(),
            carried: Mutex::new(None),
        })
    }
}

struct Moving<T> {
    from: Arc<Mutex<Option<T>>>,
    /// Empty before it departs, and again once a receiver has it. It may carry an `Owned` that was empty already.
    carried: Mutex<Option<Option<T>>>,
}

impl<T: Resource> Traveller for Moving<T> {
    fn depart(&self) {
        *self.carried.lock() = Some(self.from.lock().take());
    }

    fn turn_back(&self) {
        if let Some(resource) = self.carried.lock().take() {
            *self.from.lock() = resource;
        }
    }

    fn arrive(&self, vm: &mut Vm) -> Outcome {
        let Some(resource) = self.carried.lock().take() else {
            let message = format!(
                "this value held a {}, which another reader has taken",
                T::NAME
            );
            return vm.fail(ISOLATE_ERROR, message);
        };
        let owned = Owned(Arc::new(Mutex::new(resource)));
        Ok(vm.alloc(T::CLASS, owned).value())
    }
}
