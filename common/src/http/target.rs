//! What a request is for: its target and its host (RFC 9112, section 3.2).

use std::net::Ipv6Addr;

use super::refusal::Refusal;

/// A request's target, taken apart.
pub(super) struct Target<'a> {
    /// The host and perhaps the port, if the target is a whole URL.
    pub(super) host: Option<&'a str>,
    /// The path and the query.
    pub(super) rest: &'a str,
}

impl<'a> Target<'a> {
    pub(super) fn parse(method: &str, target: &'a str) -> Result<Self, Refusal> {
        if method == "CONNECT" {
            return Err(Refusal::new(501, "this server makes no tunnels"));
        }
        if target.starts_with('/') || (method, target) == ("OPTIONS", "*") {
            return Ok(Self { host: None, rest: target });
        }
        match target.split_once("://") {
            Some((scheme, url)) if scheme.eq_ignore_ascii_case("http") => Self::parse_url(url),
            // Its client believes that the request was private (RFC 9110, section 7.4).
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("https") => {
                Err(Refusal::new(421, "this connection has no TLS, so it cannot serve https"))
            }
            _ => Err(Refusal::malformed("the request's target must start with / or http://")),
        }
    }

    fn parse_url(after_scheme: &'a str) -> Result<Self, Refusal> {
        let end_of_host = after_scheme.find(['/', '?']).unwrap_or(after_scheme.len());
        let (host, rest) = after_scheme.split_at(end_of_host);
        if host.is_empty() || host.starts_with(':') || !is_host(host.as_bytes()) {
            return Err(Refusal::malformed(
                "http:// must be followed by a host and perhaps a port",
            ));
        }
        Ok(Self { host: Some(host), rest })
    }
}

/// Whether this is a name or an address, and perhaps a port (RFC 3986, section 3.2).
pub(super) fn is_host(text: &[u8]) -> bool {
    let after_host = match text {
        [b'[', rest @ ..] => skip_ipv6_address(rest),
        _ => Some(skip_name(text)),
    };
    match after_host {
        Some([]) => true,
        Some([b':', port @ ..]) => port.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

/// What follows the address and its closing bracket.
fn skip_ipv6_address(text: &[u8]) -> Option<&[u8]> {
    let (address, rest) = str::from_utf8(text).ok()?.split_once(']')?;
    address.parse::<Ipv6Addr>().ok()?;
    Some(rest.as_bytes())
}

/// What follows the name, which may be an IPv4 address.
fn skip_name(mut text: &[u8]) -> &[u8] {
    let is_allowed = |byte: u8| {
        byte.is_ascii_alphanumeric()
            || matches!(byte, b'.' | b'-' | b'_' | b'~' | b'!' | b'$' | b'&' | b'\'')
            || matches!(byte, b'(' | b')' | b'*' | b'+' | b',' | b';' | b'=')
    };
    loop {
        text = match text {
            [byte, rest @ ..] if is_allowed(*byte) => rest,
            [b'%', a, b, rest @ ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => rest,
            _ => return text,
        }
    }
}
