//! Protobuf over gRPC, with small buffers: the coordinator has two for each of thousands of agents.

use std::marker::PhantomData;

use prost::Message;
use tonic::codec::{BufferSettings, Codec};
use tonic_prost::{ProstDecoder, ProstEncoder};

/// It holds a heartbeat. A buffer grows for a larger message.
const BUFFER_BYTES: usize = 512;
/// How much is encoded before it is handed to the connection. This is tonic's default.
const YIELD_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct SmallBufferCodec<Sent, Received>(PhantomData<(Sent, Received)>);

impl<Sent, Received> Codec for SmallBufferCodec<Sent, Received>
where
    Sent: Message + Send + 'static,
    Received: Message + Default + Send + 'static,
{
    type Encode = Sent;
    type Decode = Received;
    type Encoder = ProstEncoder<Sent>;
    type Decoder = ProstDecoder<Received>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(BufferSettings::new(BUFFER_BYTES, YIELD_BYTES))
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstDecoder::new(BufferSettings::new(BUFFER_BYTES, YIELD_BYTES))
    }
}
