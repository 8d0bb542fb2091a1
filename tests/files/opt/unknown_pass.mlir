// RUN: tfmill opt %s --canonicalise
