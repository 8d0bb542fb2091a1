// RUN: tfmill inspect text.mlir --json
// The keys of this output are public: they may only be added to.
