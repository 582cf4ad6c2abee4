metadata description = 'A Bootseal broker on Azure Functions (Flex Consumption), with its store and its key.'

@description('The name of the app, which answers at NAME.azurewebsites.net.')
@minLength(2)
@maxLength(32)
param name string = 'bootseal-${uniqueString(resourceGroup().id)}'

@description('A region that has Flex Consumption.')
param location string = resourceGroup().location

@description('BOOTSEAL_KEYS. bootseal keys init writes it to keys/broker/azure.parameters.json.')
@secure()
param keys string

@description('BOOTSEAL_API_TOKENS, from the same file. It holds only hashes.')
param apiTokens string

@description('Who may fetch a seed URL, such as "203.0.113.0/24". Empty is nobody.')
param seedNetworks string = ''

@description('Default labels, such as "region=eu-west".')
param labels string = ''

@description('Where guests reach the broker, if not where the control plane does.')
param publicUrl string = ''

@description('The attestation services to trust, as JSON. Empty is none.')
param attestation string = ''

@description('Instances that are kept running, and paid for, so that no boot waits for a cold start.')
@minValue(0)
param alwaysReady int = 0

@allowed([512, 2048, 4096])
param instanceMemoryMB int = 2048

@minValue(40)
@maxValue(1000)
param maximumInstanceCount int = 100

@description('The bundle needs 22 or later.')
param nodeVersion string = '24'

@description('How the only copy of the records is stored. Standard_LRS is for a region that has no zones.')
@allowed(['Standard_ZRS', 'Standard_GZRS', 'Standard_LRS'])
param redundancy string = 'Standard_ZRS'

@description('How long a deleted or replaced record, user-data included, can be restored.')
@minValue(1)
@maxValue(365)
param keepDeletedDays int = 7

var suffix = uniqueString(resourceGroup().id, name)
var storageBlobDataOwner = 'b7e6dc6d-f1e8-4753-8033-0f276bb0955b'

// The identity is user-assigned, so that its roles exist before the app first reads its key.
resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: '${name}-identity'
  location: location
}

resource storage 'Microsoft.Storage/storageAccounts@2023-01-01' = {
  name: 'bootseal${suffix}'
  location: location
  kind: 'StorageV2'
  sku: { name: redundancy }
  properties: {
    allowBlobPublicAccess: false
    allowSharedKeyAccess: false
    minimumTlsVersion: 'TLS1_2'
    supportsHttpsTrafficOnly: true
  }

  resource blobs 'blobServices' = {
    name: 'default'
    properties: {
      deleteRetentionPolicy: { enabled: true, days: keepDeletedDays }
      containerDeleteRetentionPolicy: { enabled: true, days: keepDeletedDays }
    }

    resource data 'containers' = {
      name: 'bootseal'
      properties: { publicAccess: 'None' }
    }

    resource code 'containers' = {
      name: 'code'
      properties: { publicAccess: 'None' }
    }
  }
}

// The role covers the whole account, since the Functions host makes containers of its own there.
resource storageRole 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(storage.id, identity.id, storageBlobDataOwner)
  scope: storage
  properties: {
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', storageBlobDataOwner)
  }
}

// The vault's name comes from the identity, which is known only once it exists. Only a module can wait for that.
module vault 'vault.bicep' = {
  name: '${name}-vault'
  params: { location: location, principalId: identity.properties.principalId, keys: keys }
}

// host.json keeps request URLs out of these logs. Add no diagnostic setting to the app: a seed URL holds its token.
resource workspace 'Microsoft.OperationalInsights/workspaces@2023-09-01' = {
  name: '${name}-logs'
  location: location
  properties: {
    sku: { name: 'PerGB2018' }
    retentionInDays: 30
  }
}

resource insights 'Microsoft.Insights/components@2020-02-02' = {
  name: '${name}-insights'
  location: location
  kind: 'web'
  properties: {
    Application_Type: 'web'
    WorkspaceResourceId: workspace.id
  }
}

resource plan 'Microsoft.Web/serverfarms@2023-12-01' = {
  name: '${name}-plan'
  location: location
  kind: 'functionapp'
  sku: { name: 'FC1', tier: 'FlexConsumption' }
  properties: { reserved: true }
}

resource app 'Microsoft.Web/sites@2023-12-01' = {
  name: name
  location: location
  kind: 'functionapp,linux'
  identity: {
    type: 'UserAssigned'
    userAssignedIdentities: { '${identity.id}': {} }
  }
  properties: {
    serverFarmId: plan.id
    httpsOnly: true
    keyVaultReferenceIdentity: identity.id
    functionAppConfig: {
      runtime: { name: 'node', version: nodeVersion }
      scaleAndConcurrency: {
        instanceMemoryMB: instanceMemoryMB
        maximumInstanceCount: maximumInstanceCount
        alwaysReady: alwaysReady > 0 ? [{ name: 'http', instanceCount: alwaysReady }] : []
      }
      deployment: {
        storage: {
          type: 'blobContainer'
          value: '${storage.properties.primaryEndpoints.blob}${storage::blobs::code.name}'
          authentication: { type: 'UserAssignedIdentity', userAssignedIdentityResourceId: identity.id }
        }
      }
    }
    siteConfig: {
      minTlsVersion: '1.2'
      appSettings: [
        // The URI has the secret's version, so that a new key changes the setting. Otherwise the app keeps the old key for a day.
        { name: 'BOOTSEAL_KEYS', value: '@Microsoft.KeyVault(SecretUri=${vault.outputs.keysUri})' }
        { name: 'BOOTSEAL_API_TOKENS', value: apiTokens }
        { name: 'BOOTSEAL_SEED_NETWORKS', value: seedNetworks }
        { name: 'BOOTSEAL_LABELS', value: labels }
        { name: 'BOOTSEAL_PUBLIC_URL', value: publicUrl }
        { name: 'BOOTSEAL_ATTESTATION', value: attestation }
        { name: 'BOOTSEAL_CONTAINER_URL', value: '${storage.properties.primaryEndpoints.blob}${storage::blobs::data.name}' }
        { name: 'AZURE_CLIENT_ID', value: identity.properties.clientId }
        // The rest are read by the Functions host.
        { name: 'AzureWebJobsStorage__accountName', value: storage.name }
        { name: 'AzureWebJobsStorage__credential', value: 'managedidentity' }
        { name: 'AzureWebJobsStorage__clientId', value: identity.properties.clientId }
        { name: 'AzureWebJobsDisableHomepage', value: 'true' }
        { name: 'APPLICATIONINSIGHTS_CONNECTION_STRING', value: insights.properties.ConnectionString }
      ]
    }
  }
  dependsOn: [storageRole]
}

output name string = app.name
output url string = 'https://${app.properties.defaultHostName}'
