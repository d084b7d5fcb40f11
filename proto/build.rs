fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = [
        "stallbench.proto",
        "coherence.proto",
        "facts.proto",
        "job.proto",
        "readback.proto",
        "report.proto",
        "usage.proto",
    ];
    files.iter().for_each(|file| println!("cargo::rerun-if-changed={file}"));
    let descriptors = protox::compile(files, ["."])?;
    let builder = tonic_prost_build::configure().build_transport(false);
    builder.codec_path("crate::codec::SmallBufferCodec").compile_fds(descriptors)?;
    Ok(())
}
