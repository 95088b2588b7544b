//! Web servers' access logs, in the combined format or the common one that lacks its last two fields.
//!
//! They are split by hand and not by a pattern, because finding a regular expression's groups is far slower.

use std::borrow::Cow;
use std::net::IpAddr;

use memchr::{memchr, memrchr};

use super::columns::resolve;
use super::escapes::{in_quotes, server_field};
use super::split::content;
use crate::input::intake::{Flow, Intake, Raw};
use crate::input::names::quoted;
use crate::input::values::{Fault, Record};

/// The columns of what stands before the time. The first is only in logs of several virtual hosts.
const HEAD: [&str; 4] = ["host", "client", "ident", "user"];
const BODY: [&str; 9] = ["time", "request", "method", "path", "protocol", "status", "bytes", "referer", "user_agent"];
const HINT: &str = "--log-format reads any nginx log_format, and --pattern any line.";

type Head<'a> = [&'a [u8]; HEAD.len()];
type Body<'a> = [&'a [u8]; BODY.len()];

#[derive(Clone)]
pub(in crate::input) struct AccessLog {
    /// For each name in the request, its place in `HEAD` followed by `BODY`.
    fields: Vec<usize>,
    /// A job that needs nothing from before the time can read the lines whatever stands there.
    needs_head: bool,
    /// Whether the first line starts with a virtual host.
    has_hosts: bool,
}

struct Entry<'a> {
    head: Head<'a>,
    body: Body<'a>,
    fields: &'a [usize],
}

impl Record for Entry<'_> {
    #[inline]
    fn cell(&self, wanted: usize) -> Cow<'_, [u8]> {
        let field = self.fields[wanted];
        server_field(if field < HEAD.len() { self.head[field] } else { self.body[field - HEAD.len()] })
    }
}

pub(super) fn looks_like(line: &[u8]) -> bool {
    split(line).is_some()
}

impl AccessLog {
    pub(super) fn new(first: &[u8], intake: &mut Intake) -> Flow<Self> {
        let head = split(first).and_then(|(head, _)| split_head(head, false));
        let has_hosts = head.is_some_and(|[host, ..]| !host.is_empty());
        let absent = usize::from(!has_hosts);
        let names: Vec<_> = HEAD.into_iter().chain(BODY).skip(absent).map(String::from).collect();
        let fields: Vec<_> = resolve(&names, HINT, intake)?.into_iter().map(|place| place + absent).collect();
        let needs_head = fields.iter().any(|&field| field < HEAD.len());
        Ok(Self { fields, needs_head, has_hosts })
    }

    pub(super) fn read(&self, raw: Raw, intake: &mut Intake) -> Flow {
        let Some((before_time, body)) = split(content(raw).trim_ascii()) else {
            let fault = Fault::new("the line is not in the common or combined log format".into());
            return intake.reject(fault.advise(HINT), raw);
        };
        let head = if self.needs_head { split_head(before_time, self.has_hosts) } else { Some(Head::default()) };
        let Some(head) = head else {
            let fault = Fault::new(format!("it is not clear which part of {} is the client", quoted(before_time)));
            return intake.reject(fault.advise(HINT), raw);
        };
        intake.accept(&Entry { head, body, fields: &self.fields }, raw)
    }
}

/// Gives what stands before the time, and the fields from there on. Any after the user agent are ignored.
#[inline]
fn split(mut line: &[u8]) -> Option<(&[u8], Body<'_>)> {
    let rest = &mut line;
    let (head, time) = through_time(rest)?;
    let request = in_quotes(rest)?;
    let status = word(rest);
    let bytes = word(rest);
    let (referer, agent) = match rest.trim_ascii_start().first() {
        Some(b'"') => (in_quotes(rest)?, in_quotes(rest)?),
        _ => Default::default(),
    };
    let mut path = request;
    let method = word(&mut path);
    let (path, protocol) = match memrchr(b' ', path) {
        Some(space) if path[space + 1..].starts_with(b"HTTP/") => (&path[..space], &path[space + 1..]),
        _ => (path, &[][..]),
    };
    let is_count = |cell: &[u8]| cell == b"-" || (!cell.is_empty() && cell.iter().all(u8::is_ascii_digit));
    let body = [time, request, method, path.trim_ascii(), protocol, status, bytes, referer, agent];
    (is_count(status) && is_count(bytes) && !head.is_empty()).then_some((head, body))
}

/// The time is in the brackets just before the request. A user's name may hold brackets too, but no bare quote.
#[inline]
fn through_time<'a>(rest: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let line = *rest;
    loop {
        until(rest, b']')?;
        if rest.trim_ascii_start().starts_with(b"\"") {
            let close = line.len() - rest.len() - 1;
            let open = memrchr(b'[', &line[..close])?;
            return Some((line[..open].trim_ascii_end(), &line[open + 1..close]));
        }
    }
}

/// `None` if anything but a virtual host stands before the client.
#[inline]
fn split_head(head: &[u8], has_hosts: bool) -> Option<Head<'_>> {
    split_visitor(&[], head).or_else(|| {
        let mut rest = head;
        let host = word(&mut rest);
        // An address is a forwarded one as likely as a host, unless the log is known to have hosts.
        let is_host = has_hosts || (is_host_name(host) && !is_address(host));
        split_visitor(host, rest).filter(|_| is_host && !is_compound(host))
    })
}

/// Reads the client, the ident and the user, unless the words may be something else that has shifted them.
#[inline]
fn split_visitor<'a>(host: &'a [u8], mut rest: &'a [u8]) -> Option<Head<'a>> {
    let client = word(&mut rest);
    let ident = word(&mut rest);
    let user = rest.trim_ascii();
    let has_spaces = user.contains(&b' ');
    let has_dash = || user.split(|&byte| byte == b' ').any(|word| word == b"-");
    let is_sure = match ident {
        _ if is_compound(client) => false,
        // A visitor can give any name at all.
        b"-" => !has_spaces || is_address(client) || !has_dash(),
        _ => !is_address(ident) && (!has_spaces || (is_address(client) && !has_dash())),
    };
    is_sure.then_some([host, client, ident, user])
}

/// Whether the word is a list, or an address behind a prefix such as `grep` adds.
#[inline]
fn is_compound(word: &[u8]) -> bool {
    let is_joint = |(at, byte): (usize, &u8)| match byte {
        b',' | b'|' => true,
        b':' => !is_address(word) && is_address(&word[at + 1..]),
        _ => false,
    };
    // An IPv6 address is spared being parsed at each of its colons.
    let is_ipv6 = || word.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b':');
    !is_ipv6() && word.iter().enumerate().any(is_joint)
}

fn is_address(word: &[u8]) -> bool {
    str::from_utf8(word).is_ok_and(|word| word.parse::<IpAddr>().is_ok())
}

/// A name as in `server_name`, perhaps with a port.
fn is_host_name(word: &[u8]) -> bool {
    let (name, port) = memrchr(b':', word).map_or((word, &b"80"[..]), |colon| (&word[..colon], &word[colon + 1..]));
    let is_name = name != b"-" && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b".-_*".contains(byte));
    is_name && !port.is_empty() && port.iter().all(u8::is_ascii_digit)
}

#[inline]
fn until<'a>(rest: &mut &'a [u8], end: u8) -> Option<&'a [u8]> {
    let (before, after) = rest.split_at(memchr(end, rest)?);
    *rest = &after[1..];
    Some(before)
}

#[inline]
fn word<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    *rest = rest.trim_ascii_start();
    until(rest, b' ').unwrap_or_else(|| std::mem::take(rest))
}
