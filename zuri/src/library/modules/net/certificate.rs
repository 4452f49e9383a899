//! Reads an X.509 certificate into a `PeerCertificate`.

use std::net::IpAddr;

use shared_runtime::library::text;
use shared_runtime::vm::{Outcome, Vm};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::time::Time;

use super::PACKAGE;
use crate::library::error::{ERROR, Raise};
use crate::library::number;
use crate::library::package::call_member;

pub fn describe(vm: &mut Vm, der: Vec<u8>) -> Outcome {
    let mut refuse = |why| vm.raise(ERROR, format!("cannot read the certificate: {why}"));
    let certificate = Certificate::from_der(&der).map_err(&mut refuse)?;
    let content = certificate.tbs_certificate();
    let extension = content.get_extension().map_err(&mut refuse)?;
    let names: Vec<String> = match extension {
        Some((_, SubjectAltName(names))) => names.iter().filter_map(name_text).collect(),
        None => Vec::new(),
    };
    let seconds = |time: Time| number::from_integer(time.to_unix_duration().as_secs() as i64);
    let fields = [
        vm.bytes(der),
        vm.string(&content.subject().to_string()),
        vm.string(&content.issuer().to_string()),
        text::list(vm, names.iter().map(String::as_str)),
        seconds(content.validity().not_before),
        seconds(content.validity().not_after),
    ];
    call_member(vm, &PACKAGE, "PeerCertificate", &fields)
}

/// `None` for the kinds of name that have no usual text.
fn name_text(name: &GeneralName) -> Option<String> {
    match name {
        GeneralName::DnsName(text)
        | GeneralName::Rfc822Name(text)
        | GeneralName::UniformResourceIdentifier(text) => Some(text.to_string()),
        GeneralName::IpAddress(octets) => {
            let v4 = <[u8; 4]>::try_from(octets.as_bytes()).map(IpAddr::from);
            let v6 = <[u8; 16]>::try_from(octets.as_bytes()).map(IpAddr::from);
            v4.or(v6).ok().map(|address| address.to_string())
        }
        _ => None,
    }
}
