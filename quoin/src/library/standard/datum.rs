//! Immutable values that are held in a Rust type, and compare and hash by content.

use std::cmp::Ordering;
use std::fmt;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};
use rust_decimal::Decimal;

use shared_runtime::heap::{Value, hash_text};
use shared_runtime::vm::{Native, Outcome, Vm};
use shared_runtime::{documented, object};
use ulid::Ulid;
use uuid::Uuid;

use super::time::SPAN_UNITS;
use crate::library::errors::not_understood;
use crate::library::pretty::quoted;
use crate::library::typed::{Answer, Read};
use crate::library::{built_in_named, id};

/// `Object`'s `==:` and `hash` know these values already.
pub static METHODS: &[Native] = &documented![
    Native::new("s", 1, text),
    /// `other` Whether it is the smaller or earlier, for classes that have an order.
    Native::new("<:", 2, less),
];

macro_rules! data {
    ($($type:ident $class:ident)*) => {
        /// Boxed, as the heap aligns only to eight bytes.
        pub enum Datum {
            $($type(Box<$type>)),*
        }

        $(impl Read for $type {
            fn read(vm: &Vm, value: Value) -> Option<$type> {
                match vm.get(value)? {
                    Datum::$type(held) => Some($type::clone(held)),
                    _ => None,
                }
            }
        }

        impl Answer for $type {
            fn answer(self, vm: &mut Vm) -> Outcome {
                Ok(vm.alloc(id::$class, Datum::$type(Box::new(self))).value())
            }
        })*
    };
}

data! {
    Decimal BIG_DECIMAL SignedDuration DURATION Timestamp TIMESTAMP ZonedDateTime DATE_TIME Date DATE Time TIME
    Span SPAN TimeZone TIME_ZONE Uuid UUID Ulid ULID
}

object!(Datum);

impl Datum {
    /// `None` unless they are of one kind, and that kind has an order.
    fn order(&self, other: &Datum) -> Option<Ordering> {
        Some(match (self, other) {
            (Datum::Decimal(left), Datum::Decimal(right)) => left.cmp(right),
            (Datum::SignedDuration(left), Datum::SignedDuration(right)) => left.cmp(right),
            (Datum::Timestamp(left), Datum::Timestamp(right)) => left.cmp(right),
            (Datum::ZonedDateTime(left), Datum::ZonedDateTime(right)) => left.cmp(right),
            (Datum::Date(left), Datum::Date(right)) => left.cmp(right),
            (Datum::Time(left), Datum::Time(right)) => left.cmp(right),
            (Datum::Uuid(left), Datum::Uuid(right)) => left.cmp(right),
            (Datum::Ulid(left), Datum::Ulid(right)) => left.cmp(right),
            _ => return None,
        })
    }

    pub fn equals(&self, other: &Datum) -> bool {
        match (self, other) {
            (Datum::Span(left), Datum::Span(right)) => left.fieldwise() == right.fieldwise(),
            (Datum::TimeZone(left), Datum::TimeZone(right)) => left == right,
            _ => self.order(other) == Some(Ordering::Equal),
        }
    }

    /// What `pp` shows, each as `name: value`.
    pub fn parts(&self) -> Vec<String> {
        macro_rules! parts {
            ($($name:ident: $value:expr),*) => { vec![$(format!("{}: {}", stringify!($name), $value)),*] };
        }
        let day = |date: Date| parts![year: date.year(), month: date.month(), day: date.day()];
        let clock = |time: Time| parts![hour: time.hour(), minute: time.minute(), second: time.second(), nanosecond: time.subsec_nanosecond()];
        match self {
            Datum::Decimal(decimal) => parts![mantissa: decimal.mantissa(), scale: decimal.scale()],
            Datum::SignedDuration(length) => {
                parts![seconds: length.as_secs(), nanoseconds: length.subsec_nanos()]
            }
            Datum::Timestamp(moment) => {
                parts![second: moment.as_second(), nanosecond: moment.subsec_nanosecond()]
            }
            Datum::ZonedDateTime(moment) => {
                let zone = parts![zone: quoted(zone_name(moment.time_zone()))];
                [day(moment.date()), clock(moment.time()), zone].concat()
            }
            Datum::Date(date) => day(**date),
            Datum::Time(time) => clock(**time),
            Datum::Span(span) => {
                let units = SPAN_UNITS.iter().filter(|(_, get, _)| get(span) != 0);
                units
                    .map(|(name, get, _)| format!("{name}: {}", get(span)))
                    .collect()
            }
            Datum::TimeZone(zone) => parts![name: quoted(zone_name(zone))],
            Datum::Uuid(id) => {
                parts![version: id.get_version_num(), hex: format!("'{}'", id.simple())]
            }
            Datum::Ulid(id) => {
                parts![timestampMillis: id.timestamp_ms(), random: format!("'{:020x}'", id.random())]
            }
        }
    }

    /// The value of this class that has this text, or else the text itself.
    pub fn from_text(vm: &mut Vm, class_name: &str, text: &str) -> Value {
        let class = built_in_named(class_name).unwrap_or(id::OBJECT);
        let datum = match class {
            id::BIG_DECIMAL => text.parse().ok().map(Box::new).map(Datum::Decimal),
            id::DURATION => text.parse().ok().map(Box::new).map(Datum::SignedDuration),
            id::TIMESTAMP => text.parse().ok().map(Box::new).map(Datum::Timestamp),
            id::DATE_TIME => text.parse().ok().map(Box::new).map(Datum::ZonedDateTime),
            id::DATE => text.parse().ok().map(Box::new).map(Datum::Date),
            id::TIME => text.parse().ok().map(Box::new).map(Datum::Time),
            id::SPAN => text.parse().ok().map(Box::new).map(Datum::Span),
            id::TIME_ZONE => TimeZone::get(text).ok().map(Box::new).map(Datum::TimeZone),
            id::UUID => text.parse().ok().map(Box::new).map(Datum::Uuid),
            id::ULID => text.parse().ok().map(Box::new).map(Datum::Ulid),
            _ => None,
        };
        match datum {
            Some(datum) => vm.alloc(class, datum).value(),
            None => vm.string(text),
        }
    }

    pub fn hash(&self) -> u32 {
        hash_text(&match self {
            Datum::Decimal(decimal) => decimal.normalize().to_string(),
            Datum::ZonedDateTime(moment) => moment.timestamp().to_string(),
            _ => self.to_string(),
        })
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Datum::Decimal(decimal) => decimal.fmt(f),
            Datum::SignedDuration(length) => write!(f, "{length:#}"),
            Datum::Timestamp(moment) => moment.fmt(f),
            Datum::ZonedDateTime(moment) => moment.fmt(f),
            Datum::Date(date) => date.fmt(f),
            Datum::Time(time) => time.fmt(f),
            Datum::Span(span) => write!(f, "{span:#}"),
            Datum::TimeZone(zone) => f.write_str(zone_name(zone)),
            Datum::Uuid(id) => id.fmt(f),
            Datum::Ulid(id) => id.fmt(f),
        }
    }
}

fn zone_name(zone: &TimeZone) -> &str {
    zone.iana_name().unwrap_or("(fixed offset)")
}

fn text(vm: &mut Vm, args: &[Value]) -> Outcome {
    vm.get(args[0]).map(Datum::to_string).answer(vm)
}

fn less(vm: &mut Vm, args: &[Value]) -> Outcome {
    let order = vm
        .get::<Datum>(args[0])
        .zip(vm.get(args[1]))
        .and_then(|(left, right)| left.order(right));
    order
        .map(|order| order.is_lt().into())
        .ok_or_else(|| not_understood(vm, args[0], "<:"))
}
