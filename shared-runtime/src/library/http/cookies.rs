//! A client's cookies, by the rules of RFC 6265. There is no list of public suffixes.

use cookie::Cookie;
use cookie::time::{Date, Month, OffsetDateTime};
use cookie_store::CookieStore;
use url::Url;

/// Beyond this many, an old cookie gives way to a new one.
const MAX_COOKIES: usize = 3000;
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

#[derive(Clone, Default)]
pub struct Jar(CookieStore);

impl Jar {
    /// Takes the value of a `Set-Cookie` header. One that is malformed, or is for another site, is ignored.
    pub fn store(&mut self, header: &str, url: &Url) {
        let Ok(mut cookie) = Cookie::parse(header) else {
            return;
        };
        // A name such as `com` would send the cookie to every site under it.
        if let Some(domain) = cookie.domain()
            && !domain.trim_matches('.').contains('.')
        {
            if !domain.eq_ignore_ascii_case(url.host_str().unwrap_or_default()) {
                return;
            }
            cookie.unset_domain();
        }
        if let Some(date) = expiry(header) {
            cookie.set_expires(date);
        }
        _ = self.0.insert_raw(&cookie, url);
        if self.0.iter_any().count() > MAX_COOKIES {
            self.remove_one();
        }
    }

    /// Prefers a cookie that has expired.
    fn remove_one(&mut self) {
        let expired = self.0.iter_any().find(|cookie| cookie.is_expired());
        let unwanted = expired.or(self.0.iter_any().next()).cloned();
        if let Some(cookie) = unwanted {
            self.0
                .remove(&String::from(&cookie.domain), &cookie.path, cookie.name());
        }
    }

    /// The value of a `Cookie` header.
    pub fn header(&self, url: &Url) -> Option<String> {
        let mut cookies = self.0.matches(url);
        // The store would send a secure cookie to loopback without TLS.
        cookies.retain(|cookie| url.scheme() == "https" || cookie.secure() != Some(true));
        cookies.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
        let pairs: Vec<_> = cookies
            .iter()
            .map(|cookie| format!("{}={}", cookie.name(), cookie.value()))
            .collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }
}

fn expiry(header: &str) -> Option<OffsetDateTime> {
    header
        .split(';')
        .skip(1)
        .filter_map(|attribute| attribute.split_once('='))
        .filter(|(name, _)| name.trim().eq_ignore_ascii_case("expires"))
        .filter_map(|(_, date)| parse_date(date))
        .last()
}

/// The lenient algorithm of RFC 6265, section 5.1.1. The `cookie` crate knows only four exact formats.
fn parse_date(text: &str) -> Option<OffsetDateTime> {
    let mut time = None;
    let mut day = None;
    let mut month = None;
    let mut year = None;
    for token in text.split(|it: char| !it.is_ascii_alphanumeric() && it != ':') {
        let digits = token.bytes().take_while(u8::is_ascii_digit).count();
        if time.is_none() && token.contains(':') {
            time = parse_time(token);
        } else if day.is_none() && (1..=2).contains(&digits) {
            day = token[..digits].parse::<u8>().ok();
        } else if month.is_none() && digits == 0 {
            let name = token.to_ascii_lowercase();
            month = MONTHS.iter().position(|known| name.starts_with(known));
        } else if year.is_none() && (2..=4).contains(&digits) {
            year = token[..digits].parse::<i32>().ok();
        }
    }
    let year = match year? {
        short @ 0..70 => short + 2000,
        short @ 70..100 => short + 1900,
        full => full,
    };
    let date = Date::from_calendar_date(year, Month::January.nth_next(month? as u8), day?).ok()?;
    let [hour, minute, second] = time?;
    Some(date.with_hms(hour, minute, second).ok()?.assume_utc())
}

fn parse_time(token: &str) -> Option<[u8; 3]> {
    let mut parts = token
        .trim_end_matches(char::is_alphabetic)
        .split(':')
        .map(|part| part.parse().ok());
    Some([parts.next()??, parts.next()??, parts.next()??])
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
            "everywhere=6; Domain=test",
            "old=7; Expires=Thu, 01-Jan-70 00:00:01 -0000",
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
