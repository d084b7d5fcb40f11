//! The endpoint and the credentials, from the AWS variables and nowhere else.
//!
//! No message here repeats a value: messages end up in results.

use std::sync::Arc;

use hyper::Uri;
use object_store::aws::AwsCredential;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use stallbench_common::text::read_file;

/// In order of precedence. The last is the name that object_store uses.
const ENDPOINT_VARIABLES: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
/// The region that stores without regions expect in a signature.
const DEFAULT_REGION: &str = "us-east-1";
const MAX_CA_BUNDLE: u64 = 16 << 20;

pub struct Settings {
    pub endpoint: Endpoint,
    pub region: String,
    pub credential: AwsCredential,
}

pub struct Endpoint {
    /// `SCHEME://AUTHORITY`
    pub url: String,
    /// The value of the Host header, which omits a default port.
    pub authority: String,
    pub host: String,
    pub port: u16,
    pub tls: Option<(Arc<ClientConfig>, ServerName<'static>)>,
}

impl Settings {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        // Trimmed, because an environment file saved on Windows leaves carriage returns.
        let value = |name: &str| {
            variable(name).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
        };
        let word = |names: &[&str]| {
            let found = names.iter().find_map(|name| Some((name, value(name)?)));
            match found {
                Some((name, text)) if !text.bytes().all(|byte| byte.is_ascii_graphic()) => {
                    Err(format!("{name} holds a space or a character outside ASCII; correct it"))
                }
                found => Ok(found.map(|(_, text)| text)),
            }
        };
        match (
            word(&ENDPOINT_VARIABLES)?,
            word(&["AWS_ACCESS_KEY_ID"])?,
            value("AWS_SECRET_ACCESS_KEY"),
        ) {
            (Some(url), Some(key_id), Some(secret_key)) => Ok(Self {
                endpoint: Endpoint::parse(&url, value("AWS_CA_BUNDLE"))?,
                region: word(&["AWS_REGION", "AWS_DEFAULT_REGION"])?
                    .unwrap_or_else(|| DEFAULT_REGION.into()),
                credential: AwsCredential {
                    key_id,
                    secret_key,
                    token: word(&["AWS_SESSION_TOKEN"])?,
                },
            }),
            (url, key_id, secret_key) => {
                let needed = [
                    (url, "AWS_ENDPOINT_URL (for Amazon, https://s3.REGION.amazonaws.com)"),
                    (key_id, "AWS_ACCESS_KEY_ID"),
                    (secret_key, "AWS_SECRET_ACCESS_KEY"),
                ];
                let missing: Vec<_> = needed
                    .iter()
                    .filter(|(value, _)| value.is_none())
                    .map(|(_, name)| *name)
                    .collect();
                Err(format!(
                    "the environment lacks {}; set the endpoint and the credentials on every \
                     node, since they are looked up nowhere else",
                    missing.join(" and ")
                ))
            }
        }
    }
}

impl Endpoint {
    fn parse(text: &str, ca_bundle: Option<String>) -> Result<Self, String> {
        let malformed = || "AWS_ENDPOINT_URL must be http:// or https://, a host and perhaps a port, with no path";
        // Requests are signed over the URL as this parser normalizes it.
        let url = url::Url::parse(text).map_err(|_| malformed())?;
        let origin = url.origin().ascii_serialization();
        if !["http", "https"].contains(&url.scheme()) || url.as_str() != format!("{origin}/") {
            return Err(malformed().into());
        }
        let uri: Uri = origin.parse().map_err(|_| malformed())?;
        let (authority, port) =
            uri.authority().zip(url.port_or_known_default()).ok_or_else(malformed)?;
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        let tls = match url.scheme() {
            "https" => {
                Some((tls_config(ca_bundle)?, host.clone().try_into().map_err(|_| malformed())?))
            }
            _ => None,
        };
        Ok(Self { url: origin, authority: authority.to_string(), host, port, tls })
    }
}

fn tls_config(ca_bundle: Option<String>) -> Result<Arc<ClientConfig>, String> {
    let certificates = match ca_bundle {
        Some(path) => read_file(path.as_ref(), MAX_CA_BUNDLE)
            .and_then(|text| {
                let certificates = CertificateDer::pem_slice_iter(text.as_bytes());
                certificates.collect::<Result<_, _>>().map_err(std::io::Error::other)
            })
            .map_err(|error| format!("can't read AWS_CA_BUNDLE, {path:?}: {error}"))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    if roots.add_parsable_certificates(certificates).0 == 0 {
        return Err(
            "found no certificate to trust; name a PEM file of them in AWS_CA_BUNDLE".into()
        );
    }
    #[allow(deprecated, reason = "ring builds without cmake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?;
    Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Later entries win.
    fn read(changes: &[(&str, &str)]) -> Result<Settings, String> {
        let usual = [
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:9000"),
            ("AWS_ACCESS_KEY_ID", "id"),
            ("AWS_SECRET_ACCESS_KEY", "hunter2"),
        ];
        Settings::read(|name| {
            usual.iter().chain(changes).rfind(|entry| entry.0 == name).map(|entry| entry.1.into())
        })
    }

    #[test]
    fn variables_are_read_as_people_set_them() {
        let settings = read(&[
            ("AWS_ENDPOINT_URL_S3", "HTTP://[::1]:80/\r"),
            ("AWS_SECRET_ACCESS_KEY", " hunter2\r\n"),
            ("AWS_REGION", ""),
            ("AWS_DEFAULT_REGION", "eu-north-1"),
        ])
        .unwrap();
        let Endpoint { url, authority, host, port, .. } = &settings.endpoint;
        assert_eq!((&**url, &**authority, &**host, *port), ("http://[::1]", "[::1]", "::1", 80));
        assert_eq!(
            (&*settings.region, &*settings.credential.secret_key),
            ("eu-north-1", "hunter2")
        );
    }

    #[test]
    fn a_bad_variable_is_named_and_its_value_is_not() {
        for (name, value) in [
            ("AWS_ENDPOINT_URL", ""),
            ("AWS_ENDPOINT_URL", "hunter2:9000"),
            ("AWS_ENDPOINT_URL", "ftp://hunter2"),
            ("AWS_ENDPOINT_URL", "http://id:hunter2@127.0.0.1"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1/hunter2"),
            ("AWS_ACCESS_KEY_ID", "hunter2\nx"),
            ("AWS_SECRET_ACCESS_KEY", " "),
            ("AWS_SESSION_TOKEN", "“hunter2”"),
        ] {
            let message = read(&[(name, value)]).err().unwrap();
            assert!(message.contains(name) && !message.contains("hunter2"), "{message}");
        }
    }
}
