//! The endpoint and its options, from the AWS variables or else the AWS profile.
//!
//! No message here repeats a value: messages end up in results.

use reqsign_aws_core::{Profile, SharedConfig};

use super::connection::block_on;
use super::endpoint::Endpoint;
use super::environment::Environment;

/// In order of precedence. The last is the name that object_store uses.
const ENDPOINT_VARIABLES: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
/// The region that stores without regions expect in a signature.
const DEFAULT_REGION: &str = "us-east-1";

/// Where a URL names the bucket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Addressing {
    /// Whichever the store takes.
    Auto,
    Path,
    /// In the host's name.
    Virtual,
}

pub struct Settings {
    pub endpoint: Endpoint,
    pub region: String,
    pub addressing: Addressing,
    pub ca_bundle: Option<String>,
    pub profile: Profile,
}

impl Settings {
    pub fn read(environment: &Environment) -> Result<Self, String> {
        let profile = block_on(SharedConfig::new().load(&environment.context()))
            .map_err(|error| error.to_string())?
            .map_err(|_| "~/.aws/config or ~/.aws/credentials has a line that is no [section], `name = value` or comment; correct it")?;
        let url = match environment.word(&ENDPOINT_VARIABLES)? {
            Some(url) => url,
            None if profile.get("services").is_some() => {
                return Err(
                    "the AWS profile's `services` are not read; set AWS_ENDPOINT_URL".into()
                );
            }
            None => s3_setting(&profile, "endpoint_url").or(profile.get("endpoint_url")).ok_or(
                "the environment lacks AWS_ENDPOINT_URL (for Amazon, \
                 https://s3.REGION.amazonaws.com); set it on every node, or `endpoint_url` in the \
                 AWS profile",
            )?,
        };
        let region =
            environment.word(&["AWS_REGION", "AWS_DEFAULT_REGION"])?.or(profile.get("region"));
        if region.is_some_and(|region| !region.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(
                "the AWS profile's `region` holds a space or a character outside ASCII; correct it"
                    .into(),
            );
        }
        let style =
            environment.get("AWS_S3_ADDRESSING_STYLE").or(s3_setting(&profile, "addressing_style"));
        let addressing = match style.map(str::to_lowercase).as_deref() {
            None | Some("auto") => Addressing::Auto,
            Some("path") => Addressing::Path,
            Some("virtual") => Addressing::Virtual,
            Some(_) => {
                return Err("AWS_S3_ADDRESSING_STYLE, or the AWS profile's `addressing_style`, must be auto, path or virtual".into());
            }
        };
        let ca_bundle = environment.get("AWS_CA_BUNDLE").or(profile.get("ca_bundle"));
        Ok(Self {
            endpoint: Endpoint::parse(url, ca_bundle)?,
            region: region.filter(|region| !region.is_empty()).unwrap_or(DEFAULT_REGION).into(),
            addressing,
            ca_bundle: ca_bundle.map(Into::into),
            profile,
        })
    }

    /// The ways to address `bucket`, in the order in which to try them: an endpoint, and whether the
    /// bucket's name goes into the path there.
    pub fn addresses(&self, bucket: &str) -> Result<Vec<(Endpoint, bool)>, &'static str> {
        let in_path = (self.endpoint.clone(), true);
        let in_host = self.endpoint.of_bucket(bucket).map(|endpoint| (endpoint, false));
        Ok(match (self.addressing, in_host) {
            (Addressing::Virtual, None) => {
                return Err(
                    "virtual-hosted URLs need a host name in AWS_ENDPOINT_URL, and a bucket \
                            whose name has no capital or `_`; set AWS_S3_ADDRESSING_STYLE=path",
                );
            }
            (Addressing::Path, _) | (_, None) => vec![in_path],
            (Addressing::Virtual, Some(in_host)) => vec![in_host],
            // Amazon's certificate covers no bucket with a dot in its name.
            (_, Some(in_host)) if self.endpoint.is_amazon() && !bucket.contains('.') => {
                vec![in_host, in_path]
            }
            (_, Some(in_host)) => vec![in_path, in_host],
        })
    }
}

/// One of the indented lines that follow `s3 =`.
fn s3_setting<'a>(profile: &'a Profile, key: &str) -> Option<&'a str> {
    let mut settings = profile.get("s3")?.lines().filter_map(|line| line.split_once('='));
    settings.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Later entries win.
    fn read(changes: &[(&str, &str)]) -> Result<Settings, String> {
        let usual = [("AWS_ENDPOINT_URL", "http://127.0.0.1:9000")];
        let variables =
            usual.iter().chain(changes).map(|(name, value)| (name.to_string(), value.to_string()));
        Settings::read(&Environment::new(variables, None))
    }

    #[test]
    fn variables_are_read_as_people_set_them() {
        let settings = read(&[
            ("AWS_ENDPOINT_URL_S3", "HTTP://[::1]:80/\r"),
            ("AWS_S3_ADDRESSING_STYLE", " Path\r\n"),
            ("AWS_REGION", ""),
            ("AWS_DEFAULT_REGION", "eu-north-1"),
        ])
        .unwrap();
        let Endpoint { host, port, .. } = &settings.endpoint;
        assert_eq!((&*settings.endpoint.url(), &**host, *port), ("http://[::1]", "::1", 80));
        assert_eq!((&*settings.region, settings.addressing), ("eu-north-1", Addressing::Path));
    }

    #[test]
    fn the_profile_is_named_by_either_variable() {
        let config = tempfile::NamedTempFile::new().unwrap();
        let profiles =
            "[default]\nregion = one\n[profile a]\nregion = two\n[profile b]\nregion = three\n";
        std::fs::write(&config, profiles).unwrap();
        let file = ("AWS_CONFIG_FILE", config.path().to_str().unwrap());
        let variables = [file, ("AWS_DEFAULT_PROFILE", "a"), ("AWS_PROFILE", "b")];
        let regions = [1, 2, 3].map(|count| read(&variables[..count]).unwrap().region);
        assert_eq!(regions, ["one", "two", "three"]);
    }

    #[test]
    fn a_bad_variable_is_named_and_its_value_is_not() {
        for (name, value) in [
            ("AWS_ENDPOINT_URL", ""),
            ("AWS_ENDPOINT_URL", "hunter2:9000"),
            ("AWS_ENDPOINT_URL", "ftp://hunter2"),
            ("AWS_ENDPOINT_URL", "http://id:hunter2@127.0.0.1"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1/hunter2"),
            ("AWS_REGION", "hunter2\nx"),
            ("AWS_S3_ADDRESSING_STYLE", "hunter2"),
        ] {
            let message = read(&[(name, value)]).err().unwrap();
            assert!(message.contains(name) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn amazon_is_first_asked_at_the_buckets_own_host_and_other_stores_at_theirs() {
        for (host, bucket, hosts) in [
            ("s3.amazonaws.com", "b", &["b.s3.amazonaws.com", "s3.amazonaws.com"][..]),
            ("s3.amazonaws.com", "a.b", &["s3.amazonaws.com", "a.b.s3.amazonaws.com"]),
            ("store.test", "b", &["store.test", "b.store.test"]),
            ("store.test", "B_", &["store.test"]),
            ("127.0.0.1", "b", &["127.0.0.1"]),
        ] {
            let settings = read(&[("AWS_ENDPOINT_URL", &format!("http://{host}"))]).unwrap();
            let addresses = settings.addresses(bucket).unwrap();
            assert_eq!(
                Vec::from_iter(addresses.iter().map(|(endpoint, _)| &*endpoint.host)),
                hosts
            );
        }
    }
}
