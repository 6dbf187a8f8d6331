spec_version: v1
kind: python
name: maths
description: Adds numbers.
package_root: .
python_version: "3.12"
environment: {MODE: exact}
deployment_tier: small
