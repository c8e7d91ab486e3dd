x-subdomain: &subdomain {format: dns-subdomain}
x-marked: &marked {enum: marked}

certificates.v1.CertificateSigningRequestSpec:
  required: [signerName, usages]
  properties:
    expirationSeconds: {minimum: 600}
    usages: {uniqueItems: true, items: *marked}
certificates.v1.CertificateSigningRequestCondition:
  required: [type, status]
  properties: {status: {enum: ["True", "False", Unknown]}}
certificates.v1.ClusterTrustBundleSpec:
  required: [trustBundle]
  properties: {trustBundle: {maxLength: 1048576}}
certificates.v1.PodCertificateRequestSpec:
  required: [signerName, podName, podUID, serviceAccountName, serviceAccountUID, nodeName, nodeUID, stubPKCS10Request]
  properties:
    podName: *subdomain
    serviceAccountName: *subdomain
    nodeName: *subdomain
    maxExpirationSeconds: {minimum: 3600, maximum: 7862400}
    unverifiedUserAnnotations: {propertyNames: {format: prefixed-name}}
certificates.v1.PodCertificateRequestStatus:
  properties:
    conditions:
      maxItems: 1
      items:
        properties: {type: {enum: [Denied, Failed, Issued]}, status: {const: "True"}}
