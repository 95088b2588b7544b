//! The server that takes the posts, and the way to it. No message from here repeats a URL, a header or a reply's body.

use std::error::Error;
use std::io::Read;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::blocking::{Client, Response};
use reqwest::header::{
    CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER, TRANSFER_ENCODING,
};
use reqwest::{NoProxy, Proxy, Url, redirect};
use rustls::{ClientConfig, RootCertStore};

use crate::failure::Failure;
use crate::job::{Webhook, WebhookFormat};
use crate::output::warn;

/// A reply's body is read so that the connection can be used again, but only this much of it.
const MOST_REPLY_BYTES: u64 = 64 << 10;
/// A greater `Retry-After` is taken for a mistake.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(86_400);
const ALERTMANAGER_PATH: &str = "/api/v2/alerts";

#[derive(Debug, PartialEq)]
pub(super) enum Outcome {
    Taken,
    /// Another try would be pointless.
    Refused(String),
    Failed(Setback),
}

/// A failure that may pass.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Setback {
    pub cause: String,
    pub retry_after: Option<Duration>,
    pub is_timeout: bool,
}

pub(super) struct Receiver {
    client: Client,
    url: Url,
    headers: HeaderMap,
}

impl Receiver {
    pub(super) fn new(webhook: &Webhook) -> Result<Self, Failure> {
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https") && url.has_host();
        let url = Url::parse(&webhook.url).ok().filter(is_web);
        let mut url =
            url.ok_or_else(|| Failure::Invalid("--webhook takes a URL that starts with http:// or https://".into()))?;
        if webhook.format == WebhookFormat::Alertmanager && url.path() == "/" {
            url.set_path(ALERTMANAGER_PATH);
        }
        let headers = headers(&webhook.headers)?;
        let mut builder = Client::builder()
            .tls_backend_preconfigured(tls(url.scheme() == "https")?)
            .redirect(redirect::Policy::none())
            .user_agent(concat!("geomon/", env!("CARGO_PKG_VERSION")))
            .no_proxy();
        if let Some(proxy) = proxy(&url)? {
            builder = builder.proxy(proxy);
        }
        let client = builder.build().map_err(|error| cannot_start(&innermost(error)))?;
        Ok(Self { client, url, headers })
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(super) fn is_within(&self, domain: &str) -> bool {
        self.url.domain().and_then(|host| host.strip_suffix(domain)).is_some_and(|start| start.ends_with('.'))
    }

    pub(super) fn post(&self, body: String, timeout: Duration) -> Outcome {
        match self.client.post(self.url.clone()).headers(self.headers.clone()).timeout(timeout).body(body).send() {
            Ok(response) => outcome_of(response),
            Err(error) if error.is_timeout() => {
                let cause = format!("no answer came within {} s", timeout.as_secs());
                Outcome::Failed(Setback { cause, is_timeout: true, retry_after: None })
            }
            Err(error) => Outcome::Failed(Setback { cause: innermost(error), ..Setback::default() }),
        }
    }
}

pub(super) fn cannot_start(cause: &dyn std::fmt::Display) -> Failure {
    Failure::Io(format!("cannot start --webhook: {cause}"))
}

fn outcome_of(response: Response) -> Outcome {
    let status = response.status();
    let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
    let retry_after = asked.and_then(|text| retry_after(text, SystemTime::now()));
    std::io::copy(&mut response.take(MOST_REPLY_BYTES), &mut std::io::sink()).ok();
    let cause = format!("the server answered {status}");
    match status.as_u16() {
        200..300 => Outcome::Taken,
        408 | 425 | 429 | 500.. => Outcome::Failed(Setback { cause, retry_after, is_timeout: false }),
        _ => Outcome::Refused(cause),
    }
}

/// Reads a number of seconds, or a date.
pub(super) fn retry_after(text: &str, now: SystemTime) -> Option<Duration> {
    let wait = match text.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(now).ok()?,
    };
    Some(wait.min(LONGEST_RETRY_AFTER))
}

/// The outer errors say only that a request has failed, and to which URL.
fn innermost(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}

fn headers(lines: &[String]) -> Result<HeaderMap, Failure> {
    let mut headers = HeaderMap::new();
    for (line, number) in lines.iter().zip(1..) {
        let bad = |problem: &str| Failure::Invalid(format!("--webhook-header number {number} {problem}"));
        let (name, value) = line.split_once(':').ok_or_else(|| bad("is not of the form \"Name: value\""))?;
        let name = HeaderName::try_from(name.trim()).map_err(|_| bad("has a name that HTTP does not allow"))?;
        let mut value = HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| bad("has a control character"))?;
        if value.is_empty() {
            return Err(bad("has no value"));
        }
        if name == CONTENT_LENGTH || name == TRANSFER_ENCODING {
            return Err(bad(&format!("is {name}, which depends on the post")));
        }
        value.set_sensitive(true);
        headers.append(name, value);
    }
    headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    Ok(headers)
}

/// Trusts the system's roots, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name. A system that has none, as a bare
/// container does, gets Mozilla's.
fn tls(is_needed: bool) -> Result<ClientConfig, Failure> {
    let mut roots = RootCertStore::empty();
    let found = rustls_native_certs::load_native_certs();
    roots.add_parsable_certificates(found.certs);
    let is_chosen = variable(&["SSL_CERT_FILE", "SSL_CERT_DIR"]).is_some();
    if roots.is_empty() && !is_chosen {
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    if is_needed && roots.is_empty() {
        return Err(cannot_start(&"SSL_CERT_FILE and SSL_CERT_DIR name no certificate"));
    }
    if let Some(error) = found.errors.first().filter(|_| is_needed && is_chosen) {
        warn(&format!("some of the certificates for --webhook cannot be read: {error}"));
    }
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but compiles far faster than the default")]
    let cryptography = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(cryptography).with_safe_default_protocol_versions();
    Ok(builder.map_err(|error| cannot_start(&error))?.with_root_certificates(roots).with_no_client_auth())
}

/// The variables are curl's, in its order. It passes over `HTTP_PROXY`, which a request can set for a CGI program.
fn proxy(url: &Url) -> Result<Option<Proxy>, Failure> {
    let names: &[&str] = match url.scheme() {
        "https" => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        _ => &["http_proxy", "all_proxy", "ALL_PROXY"],
    };
    let exceptions = variable(&["no_proxy", "NO_PROXY"]).map(|(_, list)| list).unwrap_or_default();
    // A proxy would reach its own loopback, not ours.
    let is_direct = is_loopback(url) || exceptions.trim() == "*";
    let Some((name, address)) = variable(names).filter(|_| !is_direct) else { return Ok(None) };
    let proxy = Proxy::all(address).map_err(|_| Failure::Invalid(format!("{name} is not the URL of a proxy")))?;
    Ok(Some(proxy.no_proxy(NoProxy::from_string(&exceptions))))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// The first of these that is set and not empty, with its value.
fn variable<'a>(names: &[&'a str]) -> Option<(&'a str, String)> {
    names.iter().find_map(|&name| Some((name, std::env::var(name).ok().filter(|value| !value.is_empty())?)))
}
