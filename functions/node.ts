// The part of the package's public interface that needs Node.
export {
  checkCatalogFolder,
  type FolderCheck,
  type FolderCheckOptions,
} from "./checker/check-folder.ts";
