//! A client's cookies, by the rules of RFC 6265. There is no list of public suffixes.

use std::time::{Duration, SystemTime};

use url::{Host, Url};

/// The oldest gives way to a new one.
const MAX_COOKIES: usize = 3000;

#[derive(Clone, Default)]
pub struct Jar(Vec<Cookie>);

#[derive(Clone)]
struct Cookie {
    name: String,
    value: String,
    domain: String,
    subdomains: bool,
    path: String,
    secure: bool,
    expires: Option<SystemTime>,
}

impl Cookie {
    fn parse(header: &str, url: &Url) -> Option<Cookie> {
        let mut parts = header.split(';');
        let (name, value) = parts.next()?.split_once('=')?;
        let folder = url
            .path()
            .rsplit_once('/')
            .map(|(folder, _)| folder)
            .filter(|folder| !folder.is_empty());
        let mut cookie = Cookie {
            name: name.trim().to_owned(),
            value: value.trim().to_owned(),
            domain: url.host_str()?.to_owned(),
            subdomains: false,
            path: folder.unwrap_or("/").to_owned(),
            secure: false,
            expires: None,
        };
        let mut max_age = None;
        for (key, value) in parts.map(|part| part.split_once('=').unwrap_or((part, ""))) {
            match (key.trim().to_ascii_lowercase().as_str(), value.trim()) {
                ("domain", domain) if domain.trim_matches('.').contains('.') => {
                    (cookie.domain, cookie.subdomains) =
                        (domain.trim_matches('.').to_ascii_lowercase(), true);
                }
                ("path", path) if path.starts_with('/') => cookie.path = path.to_owned(),
                ("secure", _) => cookie.secure = true,
                ("expires", date) => {
                    cookie.expires = super::parse_date(&date.replace('-', " ")).ok()
                }
                ("max-age", seconds) => max_age = seconds.parse::<i64>().ok(),
                _ => {}
            }
        }
        if let Some(seconds) = max_age {
            cookie.expires =
                SystemTime::now().checked_add(Duration::from_secs(seconds.max(0) as u64));
        }
        cookie.is_for_host(url).then_some(cookie)
    }

    fn is_for_host(&self, url: &Url) -> bool {
        let is_name = matches!(url.host(), Some(Host::Domain(_)));
        let rest = url
            .host_str()
            .and_then(|host| host.strip_suffix(&self.domain));
        rest.is_some_and(|rest| {
            rest.is_empty() || self.subdomains && is_name && rest.ends_with('.')
        })
    }

    fn is_for(&self, url: &Url) -> bool {
        let rest = url.path().strip_prefix(&self.path);
        self.is_for_host(url)
            && rest.is_some_and(|rest| {
                rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/')
            })
            && (!self.secure || url.scheme() == "https")
            && self.expires.is_none_or(|at| SystemTime::now() < at)
    }
}

impl Jar {
    pub fn store(&mut self, header: &str, url: &Url) {
        let Some(new) = Cookie::parse(header, url) else {
            return;
        };
        self.0.retain(|old| {
            (&old.name, &old.domain, &old.path) != (&new.name, &new.domain, &new.path)
        });
        if self.0.len() == MAX_COOKIES {
            self.0.remove(0);
        }
        self.0.push(new);
    }

    /// The value of a `Cookie` header.
    pub fn header(&self, url: &Url) -> Option<String> {
        let mut cookies: Vec<_> = self.0.iter().filter(|cookie| cookie.is_for(url)).collect();
        cookies.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
        let pairs: Vec<_> = cookies
            .iter()
            .map(|cookie| format!("{}={}", cookie.name, cookie.value))
            .collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_goes_only_where_it_belongs() {
        let mut jar = Jar::default();
        let set = [
            "own=1",
            "wide=2; Domain=site.test; Path=/",
            "safe=3; Secure",
            "foreign=4; Domain=other.test",
        ];
        for header in set.into_iter().chain(["gone=5", "gone=; Max-Age=0"]) {
            jar.store(header, &"https://www.site.test/app/login".parse().unwrap());
        }
        let sent = |url: &str| jar.header(&url.parse().unwrap()).unwrap_or_default();
        assert_eq!(sent("https://www.site.test/app/x"), "own=1; safe=3; wide=2");
        assert_eq!(sent("http://www.site.test/app"), "own=1; wide=2");
        assert_eq!(sent("http://www.site.test/apple"), "wide=2");
        assert_eq!(sent("http://a.www.site.test/app"), "wide=2");
        assert_eq!(
            sent("http://other.test/app") + &sent("http://website.test/"),
            ""
        );
    }
}
