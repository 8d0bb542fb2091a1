//! The flags that choose a part of a model.

#[derive(clap::Args)]
pub struct Selection {
    /// Take only this signature; may be repeated
    #[arg(long = "signature", value_name = "KEY")]
    pub signatures: Vec<String>,
    /// The tags of the MetaGraph to take
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub tags: Vec<String>,
    /// Where to cut a GraphDef, or the order of a signature's inputs
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub inputs: Vec<String>,
    /// The outputs to keep, in order
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub outputs: Vec<String>,
    /// Pin an input's sizes, with -1 to leave one open; may be repeated
    #[arg(long = "input-shape", value_name = "NAME=1,224,224,3", value_parser = parse_input_shape)]
    pub input_shapes: Vec<(String, Vec<i64>)>,
}

/// Moves the flags into options that have a field for each.
macro_rules! select {
    ($options:ident, $selection:expr) => {
        $crate::selection::Selection {
            signatures: $options.signatures,
            tags: $options.tags,
            inputs: $options.inputs,
            outputs: $options.outputs,
            input_shapes: $options.input_shapes,
        } = $selection
    };
}
pub(crate) use select;

fn parse_input_shape(text: &str) -> Result<(String, Vec<i64>), String> {
    let (name, sizes) =
        text.rsplit_once('=').ok_or("expected NAME=SIZES, such as image=1,224,224,3")?;
    let size = |size: &str| {
        let parsed = size.trim().parse().ok().filter(|&size| size >= -1);
        parsed.ok_or(format!("'{size}' is neither a size nor -1"))
    };
    Ok((name.into(), sizes.split_terminator(',').map(size).collect::<Result<_, _>>()?))
}
