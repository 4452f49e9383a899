//! Choosing the proxy for a request.

use std::io;
use std::net::IpAddr;

use url::Url;

use super::dial::authority;
use super::{Route, invalid};

#[derive(Clone, Default)]
pub enum Proxy {
    /// As the request's `ProxyVariables` say, and never for loopback.
    #[default]
    FromEnvironment,
    Never,
    At(Url),
}

/// `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`. A language may keep its own copy of the environment.
#[derive(Default)]
pub struct ProxyVariables {
    http: Option<String>,
    https: Option<String>,
    exceptions: String,
}

impl ProxyVariables {
    pub fn read(lookup: impl Fn(&str) -> Option<String>) -> ProxyVariables {
        let non_empty = |name: &str| lookup(name).filter(|value| !value.is_empty());
        let variable = |name: &str| non_empty(name).or_else(|| non_empty(&name.to_uppercase()));
        let all = variable("all_proxy");
        ProxyVariables {
            http: variable("http_proxy").or(all.clone()),
            https: variable("https_proxy").or(all),
            exceptions: variable("no_proxy").unwrap_or_default().to_lowercase(),
        }
    }

    fn proxy_for(&self, url: &Url) -> io::Result<Option<Url>> {
        let proxy = if url.scheme() == "https" {
            &self.https
        } else {
            &self.http
        };
        match proxy {
            None => Ok(None),
            Some(_) if is_direct(url, &self.exceptions) => Ok(None),
            Some(text) if text.contains("://") => super::url(text).map(Some),
            Some(text) => super::url(&format!("http://{text}")).map(Some),
        }
    }
}

impl Route {
    pub(super) fn proxy_for(
        &self,
        url: &Url,
        variables: &ProxyVariables,
    ) -> io::Result<Option<Url>> {
        let proxy = match &self.proxy {
            _ if self.unix_socket.is_some() => None,
            Proxy::Never => None,
            Proxy::At(proxy) => Some(proxy.clone()),
            Proxy::FromEnvironment => variables.proxy_for(url)?,
        };
        match proxy {
            Some(proxy) if proxy.scheme() != "http" => {
                Err(invalid("a proxy's URL must start with http://".to_owned()))
            }
            proxy => Ok(proxy),
        }
    }
}

/// `exceptions` lists domains with optional ports, addresses, ranges such as `10.0.0.0/8`, or `*`.
fn is_direct(url: &Url, exceptions: &str) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = parse_address(host);
    let covers = |entry: &str| {
        entry == "*"
            || is_in_domain(host, entry)
            || is_in_domain(&authority(url), entry)
            || address.is_some_and(|address| is_in_range(address, entry) == Some(true))
    };
    address.is_some_and(|address| address.is_loopback())
        || exceptions
            .split(',')
            .chain(["localhost"])
            .any(|entry| covers(entry.trim()))
}

fn parse_address(text: &str) -> Option<IpAddr> {
    text.trim_matches(['[', ']']).parse().ok()
}

fn is_in_domain(name: &str, domain: &str) -> bool {
    let domain = domain.trim_start_matches("*.").trim_start_matches('.');
    let rest = name.strip_suffix(domain);
    !domain.is_empty() && rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// `None` unless `range` is an address of the same family, with an optional prefix length.
fn is_in_range(address: IpAddr, range: &str) -> Option<bool> {
    let Some((network, prefix)) = range.split_once('/') else {
        return Some(parse_address(range)? == address);
    };
    let shared_bits = match (address, parse_address(network)?) {
        (IpAddr::V4(one), IpAddr::V4(other)) => (one.to_bits() ^ other.to_bits()).leading_zeros(),
        (IpAddr::V6(one), IpAddr::V6(other)) => (one.to_bits() ^ other.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(shared_bits >= prefix.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_and_listed_domains_bypass_a_proxy() {
        let direct = |url: &str, exceptions| is_direct(&url.parse().unwrap(), exceptions);
        assert!(
            direct("http://127.0.0.1:9/", "")
                && direct("http://[::1]/", "")
                && direct("http://localhost/", "")
        );
        assert!(
            direct("http://a.b.test/", "x.test, .b.test")
                && direct("https://b.test/", "b.test:443")
        );
        assert!(!direct("http://ab.test/", "b.test") && !direct("http://b.test/", "b.test:443,"));
        assert!(direct("http://b.test/", "*"));
        assert!(direct("http://192.0.2.9/", "192.0.2.0/24"));
        assert!(!direct("http://192.0.2.9/", "192.0.2.0/29"));
        assert!(direct("http://[2001:db8::1]/", "2001:db8::/32"));
    }
}
