//! A bucket, with the endpoint and the credentials to reach it.

use std::sync::Arc;

use object_store::aws::{AmazonS3, AmazonS3Builder, AwsCredential};
use object_store::{RetryConfig, StaticCredentialProvider};

use super::connection::S3Connection;
use super::settings::Settings;
use crate::clock::AgentClock;

pub struct Bucket {
    pub name: String,
    pub clock: Arc<dyn AgentClock>,
    pub connection: S3Connection,
    pub region: String,
    pub credential: Arc<AwsCredential>,
    pub store: AmazonS3,
    /// Like `store`, but it deletes each object with a request of its own.
    pub one_by_one: AmazonS3,
}

impl Bucket {
    pub fn from_environment(name: &str, clock: Arc<dyn AgentClock>) -> Result<Self, String> {
        let Settings { endpoint, region, credential } =
            Settings::read(|name| std::env::var(name).ok())?;
        let copy = AwsCredential {
            key_id: credential.key_id.clone(),
            secret_key: credential.secret_key.clone(),
            token: credential.token.clone(),
        };
        let connection = S3Connection(Arc::new(endpoint));
        let builder = AmazonS3Builder::new()
            .with_bucket_name(name)
            .with_endpoint(&connection.0.url)
            .with_region(&region)
            // Without credentials, object_store would ask the instance metadata service for some.
            .with_credentials(Arc::new(StaticCredentialProvider::new(copy)))
            .with_http_connector(connection.clone())
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            // Hashing the data would put this node's CPU into the store's latency.
            .with_unsigned_payload(true);
        let build = |builder: AmazonS3Builder| builder.build().map_err(|error| error.to_string());
        let (store, one_by_one) =
            (build(builder.clone())?, build(builder.with_disable_bulk_delete(true))?);
        Ok(Self {
            name: name.into(),
            clock,
            connection,
            region,
            credential: Arc::new(credential),
            store,
            one_by_one,
        })
    }

    pub fn scheme(&self) -> &'static str {
        if self.connection.0.tls.is_some() { "https" } else { "http" }
    }
}
