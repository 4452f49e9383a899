//! Dicts. A record's constant keys are found while compiling, and any other key by a helper.

use cranelift_codegen::ir::InstBuilder;

use super::assembler::Ssa;
use super::memory::Location;
use super::translate::{Step, Translator};
use super::values::{Fact, Shape, Val};
use super::virtuals::{Form, WORD};
use crate::code::{Intrinsic, Reg};
use crate::heap::{KeyTable, Kind, Seen, Value, offsets};
use crate::vm::helpers;

impl Translator<'_> {
    /// Reads a key, or writes it if there is a value to store.
    pub fn access_key(&mut self, dst: Reg, dict: Val, key: Val, stored: Option<Val>) -> Step {
        let dict = self.expect(dict, Shape::Boxed(Fact::Of(Kind::Dict)))?;
        let (Val::Constant(constant), Some(mut seen)) = (key, self.site().shapes()) else {
            return self.search(dst, dict, key, stored);
        };
        if let Some(Form::Record(keys)) = self.as_virtual(dict).map(|record| record.form) {
            seen = vec![Seen::Record(keys)];
        }
        seen.retain(|seen| matches!(seen, Seen::Record(_) | Seen::Table));
        let places: Vec<_> = (seen.iter())
            .filter_map(|&seen| {
                if let Seen::Record(keys) = seen {
                    Some((keys, keys.position(constant)?))
                } else {
                    None
                }
            })
            .collect();
        let known = |this: &mut Self, (keys, at)| this.access_entry(dst, dict, keys, at, stored);
        match places.split_last().filter(|_| places.len() == seen.len()) {
            Some((&last, others)) => {
                others
                    .iter()
                    .for_each(|&place| self.attempt(|this| known(this, place)));
                known(self, last)
            }
            None => {
                places
                    .iter()
                    .for_each(|&place| self.attempt(|this| known(this, place)));
                self.search(dst, dict, key, stored)
            }
        }
    }

    fn access_entry(
        &mut self,
        dst: Reg,
        dict: Val,
        keys: &'static KeyTable,
        at: usize,
        stored: Option<Val>,
    ) -> Step {
        match (self.virtual_field(dict, at), stored) {
            (Some(val), None) => return self.finish(dst, val),
            (_, Some(val)) if self.set_virtual_field(dict, at, val) => return self.proceed(),
            _ => {}
        }
        let record = self.boxed(dict);
        self.check_once(Location::Keys(record, Seen::Record(keys).word()), |this| {
            let actual = this.load(record, offsets::DICT_KEYS);
            this.equals(actual, keys.address())
        });
        let (row, location) = (
            self.load(record, offsets::DICT_ROW + offsets::ROW_START),
            Location::Entry(record, at as u32),
        );
        let Some(val) = stored else {
            return self
                .cached(location, |this| this.load_value(row, at * WORD))
                .and_then(|val| self.finish(dst, val));
        };
        self.store_value(val, row, at * WORD);
        self.barrier(record, val);
        self.stored(location, val);
        self.proceed()
    }

    fn search(&mut self, dst: Reg, dict: Val, key: Val, stored: Option<Val>) -> Step {
        if let Some(val) = stored {
            let args = [dict, key, val].map(|val| self.boxed(val));
            let done = self.help(helpers::set_key as _, &args);
            self.guard(done, true);
            self.changed(|location| matches!(location, Location::Keys(..) | Location::Entry(..)));
            return self.proceed();
        }
        if self.site().has_seen(Intrinsic::Lookup) {
            let val = self.key_or(dict, key, Val::NIL);
            return self.finish(dst, val);
        }
        let (found, absent) = self.find_key(dict, key);
        self.guard(absent, false);
        self.finish(dst, Val::unknown(found))
    }

    /// Gives the value, and whether it is absent.
    pub fn find_key(&mut self, dict: Val, key: Val) -> (Ssa, Ssa) {
        let args = [dict, key].map(|val| self.boxed(val));
        let found = self.help(helpers::get_key as _, &args);
        self.guard(found, true);
        (found, self.equals(found, Value::ABSENT.bits()))
    }

    pub fn key_or(&mut self, dict: Val, key: Val, default: Val) -> Val {
        let ((found, absent), default) = (self.find_key(dict, key), self.boxed(default));
        Val::unknown(self.ins().select(absent, default, found))
    }
}
