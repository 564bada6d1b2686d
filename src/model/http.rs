//! The HTTP client behind every call and download.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use reqwest::ClientBuilder;
use reqwest::header::{DATE, HeaderMap};
use reqwest::redirect::Policy;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use rustls_platform_verifier::Verifier;

use crate::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Short enough that a NAT does not forget a connection while a model thinks.
const KEEPALIVE: Duration = Duration::from_secs(30);
const IDLE_CONNECTIONS: usize = 16_384;

/// A client that follows redirects. It has no total timeout: the caller times its own requests.
#[cfg(feature = "local")]
pub(crate) fn client() -> Result<reqwest::Client> {
    client_with(|builder| builder)
}

/// A client for requests that carry a key, which a redirect would hand to another host.
pub(crate) fn client_without_redirects() -> Result<reqwest::Client> {
    client_with(|builder| builder.redirect(Policy::none()))
}

/// A client with the caller's own rules, such as on proxies and names.
///
/// It speaks HTTP/1.1. Over HTTP/2 all calls would share one connection, so the server's limit on streams, often
/// 100, would cap the workers, and one reset would lose every call in flight.
pub(crate) fn client_with(adjust: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<reqwest::Client> {
    build("http/1.1", adjust)
}

/// A client for gRPC, which needs HTTP/2.
#[cfg(feature = "cli")]
pub(crate) fn http2_client_without_redirects() -> Result<reqwest::Client> {
    build("h2", |builder| builder.redirect(Policy::none()).http2_prior_knowledge())
}

fn build(protocol: &str, adjust: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls(protocol).map_err(cannot_start)?)
        .user_agent(concat!("ganger/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_keepalive(KEEPALIVE)
        .pool_max_idle_per_host(IDLE_CONNECTIONS);
    adjust(builder).build().map_err(cannot_start)
}

/// For the clients that other crates build.
#[cfg(feature = "temporal")]
pub(crate) fn install_crypto() {
    ring();
}

/// The time by a response's `Date`, which makes a wrong clock on this machine harmless.
pub(super) fn server_time(headers: &HeaderMap) -> SystemTime {
    let date = || httpdate::parse_http_date(headers.get(DATE)?.to_str().ok()?).ok();
    date().unwrap_or_else(SystemTime::now)
}

fn cannot_start(cause: impl std::fmt::Display) -> Error {
    Error::system(format!("cannot set up the HTTP client: {cause}"))
}

fn tls(protocol: &str) -> Result<ClientConfig, rustls::Error> {
    let roots = LazyRoots { crypto: ring(), verifier: OnceLock::new() };
    let mut config = ClientConfig::builder_with_provider(ring())
        .with_safe_default_protocol_versions()?
        // rustls calls any verifier but its own dangerous; this one hands every check to the platform's.
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(roots))
        .with_no_client_auth();
    config.alpn_protocols = vec![protocol.into()];
    Ok(config)
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but spares every build the large aws-lc")]
fn ring() -> Arc<CryptoProvider> {
    static RING: OnceLock<Arc<CryptoProvider>> = OnceLock::new();
    Arc::clone(RING.get_or_init(|| {
        // This fails only if a program that embeds ganger has chosen its own default, which then stands.
        let _ = crypto::ring::default_provider().install_default();
        Arc::new(crypto::ring::default_provider())
    }))
}

/// The platform's verifier, made at the first handshake so that plain HTTP needs no root certificates.
#[derive(Debug)]
struct LazyRoots {
    crypto: Arc<CryptoProvider>,
    verifier: OnceLock<Result<Verifier, rustls::Error>>,
}

impl LazyRoots {
    fn verifier(&self) -> Result<&Verifier, rustls::Error> {
        self.verifier.get_or_init(|| Verifier::new(Arc::clone(&self.crypto))).as_ref().map_err(Clone::clone)
    }
}

impl ServerCertVerifier for LazyRoots {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.verifier()?.verify_server_cert(end_entity, intermediates, server_name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verifier()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verifier()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.crypto.signature_verification_algorithms.supported_schemes()
    }
}
