"""SAM 2, SAMURAI, DAM4SAM and EfficientTAM: one engine, and a policy each."""
