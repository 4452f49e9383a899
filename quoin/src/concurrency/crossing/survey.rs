//! Packs a value that holds more than plain data.
//!
//! The first pass, the survey, finds each part that needs work: a Channel that has never been shared, or something to
//! lend or describe. If there is none, its message is the result. Otherwise the work is done, and a second pass makes
//! the message. No Channel is shared until it is certain that the whole value can go.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use shared_runtime::code::ClassId;
use shared_runtime::heap::{Gc, Value};
use shared_runtime::lane::{Crossing, Message, Policy};
use shared_runtime::link::{Destination, shared_channel_of};
use shared_runtime::task::Channel;
use shared_runtime::vm::Vm;

use super::passenger::{Description, Passenger};
use super::{Copying, Purpose, Refusal, blocks, errors};
use crate::concurrency::{channels, proxies};

/// How the values that a Channel holds are copied when it is shared. See `pack_for_channel`.
const FOR_CHANNEL: Copying = Copying {
    purpose: Purpose::Job,
    destination: Destination::AnotherProcess,
};

/// By the bits of a value, what goes in its place, and the parts that go with that.
type Substitutes = HashMap<u64, (Passenger, Vec<Value>)>;

pub fn pack(vm: &mut Vm, value: Value, copying: Copying) -> Result<Message, Refusal> {
    let (message, findings) = survey(vm, value, copying)?;
    if findings.channels.is_empty() && findings.others.is_empty() {
        return Ok(message);
    }
    let channels = with_nested_channels(vm, findings.channels)?;
    let mut substitutes = Substitutes::default();
    for part in findings.others {
        if let Some(substitute) = substitute_for(vm, part, copying)? {
            substitutes.insert(part.bits(), substitute);
        }
    }
    share(vm, channels)?;
    let prepared = Prepared {
        copying,
        substitutes,
    };
    Ok(vm.pack(value, &prepared)?)
}

#[derive(Default)]
struct Findings {
    /// Those that have never been shared.
    channels: Vec<Gc<Channel>>,
    /// Blocks, and objects that cannot be copied.
    others: Vec<Value>,
}

fn survey(vm: &mut Vm, value: Value, copying: Copying) -> Result<(Message, Findings), Refusal> {
    let survey = Survey {
        copying,
        findings: RefCell::default(),
    };
    let message = vm.pack(value, &survey)?;
    Ok((message, survey.findings.into_inner()))
}

struct Survey {
    copying: Copying,
    findings: RefCell<Findings>,
}

impl Policy for Survey {
    fn crossing(&self, vm: &Vm, value: Value) -> Crossing {
        if let Some(passenger) = as_passenger(vm, value) {
            return passenger.alone();
        }
        let placeholder = Passenger::Described(Description::Text(String::new()));
        if let Some(channel) = value.cast() {
            self.findings.borrow_mut().channels.push(channel);
            return placeholder.alone();
        }
        // A block's captures are looked at apart, as they may hold only plain data.
        let is_block = value.class() == ClassId::FUNCTION;
        let parts = match (self.copying.crossing(vm, value), self.copying.purpose) {
            _ if is_block => Vec::new(),
            (Crossing::Refuse, Purpose::Result) => Vec::new(),
            (Crossing::Refuse, Purpose::Error) => errors::parts_of(vm, value),
            (crossing, _) => return crossing,
        };
        self.findings.borrow_mut().others.push(value);
        placeholder.with(parts)
    }
}

/// The second pass.
struct Prepared {
    copying: Copying,
    substitutes: Substitutes,
}

impl Policy for Prepared {
    fn crossing(&self, vm: &Vm, value: Value) -> Crossing {
        if let Some((passenger, parts)) = self.substitutes.get(&value.bits()) {
            return passenger.clone().with(parts.clone());
        }
        match as_passenger(vm, value) {
            Some(passenger) => passenger.alone(),
            None => self.copying.crossing(vm, value),
        }
    }
}

/// For a value that stands for something outside this heap already.
fn as_passenger(vm: &Vm, value: Value) -> Option<Passenger> {
    if let Some(channel) = shared_channel_of(vm, value) {
        return Some(Passenger::Channel(channel.clone()));
    }
    if let Some(errors::Parcel(thrown)) = vm.get(value) {
        return Some(Passenger::Thrown(thrown.clone()));
    }
    let proxy = blocks::proxy_in_callback(vm, value).unwrap_or(value);
    proxies::reference_of(vm, proxy).map(|reference| Passenger::Reference(reference.clone()))
}

/// `None` for a block that can be copied after all.
fn substitute_for(
    vm: &mut Vm,
    part: Value,
    copying: Copying,
) -> Result<Option<(Passenger, Vec<Value>)>, Refusal> {
    let is_block = part.class() == ClassId::FUNCTION;
    if copying.purpose == Purpose::Error {
        let (description, parts) = errors::describe(vm, part);
        return Ok(Some((Passenger::Described(description), parts)));
    }
    let reference = if is_block {
        match (vm.pack(part, &copying), copying.purpose) {
            (Ok(_), _) => return Ok(None),
            (Err(_), Purpose::Arguments | Purpose::Result) => blocks::lend_frozen(vm, part),
            (Err(refused), _) => return Err(refused.into()),
        }
    } else {
        proxies::lend(vm, part)
    };
    Ok(Some((Passenger::Reference(reference), Vec::new())))
}

/// Adds the unshared Channels that these hold, at any depth, and checks that all else that they hold can be copied.
fn with_nested_channels(
    vm: &mut Vm,
    mut channels: Vec<Gc<Channel>>,
) -> Result<Vec<Gc<Channel>>, Refusal> {
    let mut known: HashSet<u64> = channels.iter().map(|it| it.value().bits()).collect();
    let mut next = 0;
    while let Some(&channel) = channels.get(next) {
        next += 1;
        if vm[channel].buffered() == 0 {
            continue;
        }
        let held = vm[channel].values().collect();
        let held = vm.list(held).value();
        let nested = check(vm, held, FOR_CHANNEL).map_err(|refusal| match refusal {
            Refusal::Part(part) => Refusal::InChannel(part),
            other => other,
        })?;
        channels.extend(
            nested
                .into_iter()
                .filter(|it| known.insert(it.value().bits())),
        );
    }
    Ok(channels)
}

/// For a purpose that lends nothing. Gives the unshared Channels in a value, if all the rest of it can be copied.
pub fn check(vm: &mut Vm, value: Value, copying: Copying) -> Result<Vec<Gc<Channel>>, Refusal> {
    let (_, findings) = survey(vm, value, copying)?;
    for block in findings.others {
        vm.pack(block, &copying)?;
    }
    Ok(findings.channels)
}

/// They are all shared before any is filled, as each may hold the others.
fn share(vm: &mut Vm, channels: Vec<Gc<Channel>>) -> Result<(), Refusal> {
    let shared: Vec<_> = channels
        .into_iter()
        .map(|channel| vm.share_channel(channel, channels::resend))
        .collect();
    let prepared = Prepared {
        copying: FOR_CHANNEL,
        substitutes: Substitutes::default(),
    };
    for channel in shared {
        let messages = channel
            .values
            .iter()
            .map(|&value| vm.pack(value, &prepared));
        let messages = messages.collect::<Result<_, _>>()?;
        channel.fill(messages);
    }
    Ok(())
}
