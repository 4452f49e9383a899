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
use shared_runtime::link::shared_channel_of;
use shared_runtime::task::Channel;
use shared_runtime::vm::Vm;

use super::transfer::{Description, Transfer};
use super::{Copying, Purpose, Refusal, blocks, errors};
use crate::concurrency::{channels, proxies};

/// By the bits of a value, what goes in its place, and the parts that go with that.
type Substitutes = HashMap<u64, (Transfer, Vec<Value>)>;

pub fn pack(vm: &mut Vm, value: Value, copying: Copying) -> Result<Message, Refusal> {
    let (message, findings) = survey(vm, value, copying)?;
    if findings.channels.is_empty() && findings.others.is_empty() {
        return Ok(message);
    }
    let channels = with_nested_channels(vm, findings.channels)?;
    let mut substitutes = Substitutes::default();
    for part in without_copyable_blocks(vm, findings.others, copying) {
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
        if let Some(transfer) = as_transfer(vm, value) {
            return transfer.alone();
        }
        let placeholder = Transfer::Described(Description::Text(String::new()));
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
        if let Some((transfer, parts)) = self.substitutes.get(&value.bits()) {
            return transfer.clone().with(parts.clone());
        }
        match as_transfer(vm, value) {
            Some(transfer) => transfer.alone(),
            None => self.copying.crossing(vm, value),
        }
    }
}

/// For a value that stands for something outside this heap already.
fn as_transfer(vm: &Vm, value: Value) -> Option<Transfer> {
    if let Some(channel) = shared_channel_of(vm, value) {
        return Some(Transfer::Channel(channel.clone()));
    }
    if let Some(errors::DeferredError(thrown)) = vm.get(value) {
        return Some(Transfer::Thrown(thrown.clone()));
    }
    let proxy = blocks::proxy_in_callback(vm, value).unwrap_or(value);
    proxies::reference_of(vm, proxy).map(|reference| Transfer::Reference(reference.clone()))
}

/// Blocks often share what they capture, so they are tried all together before each is tried alone.
fn without_copyable_blocks(vm: &mut Vm, parts: Vec<Value>, copying: Copying) -> Vec<Value> {
    let is_block = |part: &Value| part.class() == ClassId::FUNCTION;
    let (blocks, others): (Vec<_>, Vec<_>) = parts.iter().copied().partition(is_block);
    if blocks.len() < 2 || copying.purpose == Purpose::Error {
        return parts;
    }
    let blocks = vm.list(blocks).value();
    if vm.pack(blocks, &copying).is_ok() {
        others
    } else {
        parts
    }
}

/// `None` for a block that can be copied after all.
fn substitute_for(
    vm: &mut Vm,
    part: Value,
    copying: Copying,
) -> Result<Option<(Transfer, Vec<Value>)>, Refusal> {
    let is_block = part.class() == ClassId::FUNCTION;
    if copying.purpose == Purpose::Error {
        let (description, parts) = errors::describe(vm, part);
        return Ok(Some((Transfer::Described(description), parts)));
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
    Ok(Some((Transfer::Reference(reference), Vec::new())))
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
        let nested = check(vm, held, Copying::FOR_CHANNEL).map_err(|refusal| match refusal {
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
    let (message, findings) = survey(vm, value, copying)?;
    message.check_length().map_err(Refusal::TooLong)?;
    let blocks = vm.list(findings.others).value();
    vm.pack(blocks, &copying)?;
    Ok(findings.channels)
}

/// They are all shared before any is filled, as each may hold the others.
fn share(vm: &mut Vm, channels: Vec<Gc<Channel>>) -> Result<(), Refusal> {
    let shared: Vec<_> = channels
        .into_iter()
        .map(|channel| vm.share_channel(channel, channels::resend))
        .collect();
    let prepared = Prepared {
        copying: Copying::FOR_CHANNEL,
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
