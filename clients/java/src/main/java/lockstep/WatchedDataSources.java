package lockstep;

import java.lang.reflect.Method;
import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.commons.logging.LogFactory;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.framework.AopConfigException;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.core.Ordered;

/** Has each DataSource bean hand out {@link WatchedConnection}s. Users exclude it by this name. */
@AutoConfiguration
final class WatchedDataSources implements BeanPostProcessor, Ordered {
  /** Before those that wrap a pool in a class of their own, which may be final. */
  @Override
  public int getOrder() {
    return HIGHEST_PRECEDENCE;
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    if (!(bean instanceof DataSource source)) {
      return bean;
    }
    try {
      return watch(source);
    } catch (IllegalArgumentException | AopConfigException e) {
      LogFactory.getLog(Lockstep.class)
          .warn("No cache is filled in transactions on \"" + name + "\": " + e.getMessage());
      return bean;
    }
  }

  static DataSource watch(DataSource source) {
    Class<?> type = AopProxyUtils.ultimateTargetClass(source);
    if (!Proxies.canExtend(type)) {
      throw new IllegalArgumentException(
          type.getName()
              + " is final or has final methods, so its statements cannot be watched; wrap it in"
              + " a DelegatingDataSource");
    }
    return (DataSource) Proxies.extend(source, WatchedDataSources::intercept);
  }

  /** Sees through the wrappers that others have put around a watched one. */
  static boolean isWatched(DataSource source) {
    try {
      return source.isWrapperFor(WatchedDataSources.class);
    } catch (SQLException | RuntimeException e) {
      return false;
    }
  }

  private static Object intercept(MethodInvocation call) throws Throwable {
    Method method = call.getMethod();
    if (method.getName().equals("isWrapperFor")
        && call.getArguments()[0] == WatchedDataSources.class) {
      return true;
    }
    Object result = call.proceed();
    if (method.getName().equals("getConnection") && result instanceof Connection connection) {
      Object source = ((ProxyMethodInvocation) call).getProxy();
      return WatchedConnection.watch(connection, source, method.getReturnType());
    }
    return result;
  }
}
