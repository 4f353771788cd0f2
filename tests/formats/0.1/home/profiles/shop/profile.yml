bundles:
- spine
- base
- headless
