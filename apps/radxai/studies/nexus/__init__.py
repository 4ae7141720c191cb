"""The CXR-NeXus study: five ways to train one classifier, compared under corruption."""
