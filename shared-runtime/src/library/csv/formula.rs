//! Keeps a spreadsheet from running a field as a formula, by putting an apostrophe before it.
//!
//! A field that already looks escaped gets one more apostrophe, so that reading always gives back what was written.

use std::borrow::Cow;

pub fn escape(field: &str) -> Cow<'_, str> {
    if is_formula(field.trim_start_matches('\'')) {
        format!("'{field}").into()
    } else {
        field.into()
    }
}

pub fn unescape(field: &str) -> &str {
    match field.strip_prefix('\'') {
        Some(rest) if is_formula(rest.trim_start_matches('\'')) => rest,
        _ => field,
    }
}

/// Signed numbers, phone numbers and handles start as formulas do, but can call nothing.
fn is_formula(field: &str) -> bool {
    let mut characters = field.trim_start().chars();
    match characters.next() {
        Some('=') => characters.next().is_some(),
        Some('+' | '-') => {
            field.trim().parse::<f64>().is_err()
                && !characters.all(|c| c.is_ascii_digit() || " ()-.,/%".contains(c))
        }
        Some('@') => !characters.all(|c| c.is_alphanumeric() || "_-.@/".contains(c)),
        _ => false,
    }
}
